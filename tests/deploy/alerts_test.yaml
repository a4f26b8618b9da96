# For `promtool test rules`. Each case has a node that must alert, and near misses that must not.
rule_files: [../../deploy/monitoring/alerts.yaml]
evaluation_interval: 5m
tests:
  - name: not ready
    interval: 5m
    input_series:
      - {series: 'dmaready_ready{instance="broken"}', values: 0x9}
      - {series: 'dmaready_gpus{instance="broken"}', values: 8x9}
      - {series: 'dmaready_ready{instance="broken-and-busy"}', values: 0x9}
      - {series: 'dmaready_gpus{instance="broken-and-busy"}', values: 8x9}
      - {series: 'dmaready_check_status{instance="broken-and-busy",check="rdma",status="skipped",reason="gpu_busy"}', values: 1x9}
      - {series: 'dmaready_capability{instance="broken-and-busy",capability="gpu_rdma",state="no"}', values: 1x9}
      - {series: 'dmaready_capability{instance="broken-and-busy",capability="gpu_storage_direct",state="unknown"}', values: 1x9}
      - {series: 'dmaready_ready{instance="lost-its-gpus"}', values: 1 0x8}
      - {series: 'dmaready_gpus{instance="lost-its-gpus"}', values: 8 0x8}
      - {series: 'dmaready_ready{instance="never-had-them"}', values: 0x9}
      - {series: 'dmaready_check_status{instance="never-had-them",status="fail",reason="device_missing"}', values: 1x9}
      - {series: 'dmaready_ready{instance="cpu"}', values: 0x9}
      - {series: 'dmaready_gpus{instance="cpu"}', values: 0x9}
      - {series: 'dmaready_ready{instance="booting"}', values: 1x4 0 0 1x3}
      - {series: 'dmaready_gpus{instance="booting"}', values: 8x9}
      - {series: 'dmaready_ready{instance="busy"}', values: 0x9}
      - {series: 'dmaready_gpus{instance="busy"}', values: 8x9}
      - {series: 'dmaready_check_status{instance="busy",check="rdma",status="skipped",reason="gpu_busy"}', values: 1x9}
      - {series: 'dmaready_capability{instance="busy",capability="gpu_rdma",state="unknown"}', values: 1x9}
      - {series: 'dmaready_verdict_info{instance="broken",reason="port_down"}', values: 1x9}
      - {series: 'dmaready_verdict_info{instance="broken-and-busy",reason="port_down"}', values: 1x9}
      - {series: 'dmaready_verdict_info{instance="lost-its-gpus",reason="no_gpu"}', values: _ 1x8}
      - {series: 'dmaready_verdict_info{instance="never-had-them",reason="device_missing"}', values: 1x9}
      - {series: 'dmaready_verdict_info{instance="cpu",reason="no_gpu"}', values: 1x9}
      - {series: 'dmaready_verdict_info{instance="booting",reason="not_tested_yet"}', values: _x5 1 1 stale}
      - {series: 'dmaready_verdict_info{instance="busy",reason="gpu_busy"}', values: 1x9}
    promql_expr_test:
      - expr: group by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="DmareadyNodeNotReady",instance="broken"}', value: 1}
          - {labels: '{alertname="DmareadyNodeNotReady",instance="broken-and-busy"}', value: 1}
          - {labels: '{alertname="DmareadyNodeNotReady",instance="lost-its-gpus"}', value: 1}
          - {labels: '{alertname="DmareadyNodeNotReady",instance="never-had-them"}', value: 1}

  - name: findings on ready nodes
    interval: 5m
    input_series:
      - {series: 'dmaready_ready{instance="a"}', values: 1x9}
      - {series: 'dmaready_check_status{instance="a",status="warn",reason="below_floor",gpu="1"}', values: 1x9}
      - {series: 'dmaready_check_status{instance="a",status="warn",reason="below_floor",gpu="2"}', values: 1x9}
      - {series: 'dmaready_check_status{instance="a",status="warn",reason="buffer_left_vram"}', values: 1x9}
      - {series: 'dmaready_check_status{instance="a",status="fail",reason="data_mismatch",check="storage",gpu="1"}', values: 1}
      - {series: 'dmaready_check_status{instance="a",status="warn",reason="error_storm"}', values: 1x9}
      - {series: 'dmaready_check_status{instance="advice",status="warn",reason="past_errors"}', values: 1x9}
      - {series: 'dmaready_ready{instance="advice"}', values: 1x9}
      - {series: 'dmaready_check_status{instance="advice",status="warn",reason="acs_redirect"}', values: 1x9}
      - {series: 'dmaready_check_status{instance="advice",status="warn",reason="apps_misdetect_dmabuf"}', values: 1x9}
      - {series: 'dmaready_check_status{instance="advice",status="unsupported",reason="registration_failed"}', values: 1x9}
      - {series: 'dmaready_check_status{instance="advice",status="unsupported",reason="storage_bounced"}', values: 1x9}
    promql_expr_test:
      - expr: group by (alertname, instance, severity) (ALERTS{alertstate="firing"})
        eval_time: 0m
        exp_samples:
          - {labels: '{alertname="DmareadyDataCorruption",instance="a",severity="critical"}', value: 1}
      - expr: count by (alertname, instance, reason) (ALERTS{alertstate="firing"})
        eval_time: 35m
        exp_samples:
          - {labels: '{alertname="DmareadyNodeDegraded",instance="a",reason="below_floor"}', value: 1}
          - {labels: '{alertname="DmareadyNodeDegraded",instance="a",reason="error_storm"}', value: 1}
          - {labels: '{alertname="DmareadyStagedPath",instance="a",reason="buffer_left_vram"}', value: 1}
    alert_rule_test:
      - alertname: DmareadyStagedPath
        eval_time: 35m
        exp_alerts:
          - exp_labels: {instance: a, reason: buffer_left_vram, severity: warning}
            exp_annotations:
              summary: a stages GPU transfers through host memory
              description: Transfers work, but they load the CPU's memory and are not direct.
              runbook_url: docs/runbook.md#buffer_left_vram

  - name: storage that stopped being direct
    interval: 5m
    input_series:
      - {series: 'dmaready_capability{instance="a",capability="gpu_storage_direct",state="yes"}', values: 1 0x9}
      - {series: 'dmaready_check_status{instance="a",status="unsupported",reason="storage_bounced"}', values: _ 1x9}
    promql_expr_test:
      - expr: group by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 40m
        exp_samples:
          - {labels: '{alertname="DmareadyStagedPath",instance="a"}', value: 1}

  - name: stale results
    interval: 5m
    input_series:
      - {series: 'dmaready_gpus{instance="hung"}', values: 8x20}
      - {series: 'dmaready_probe_timestamp_seconds{instance="hung"}', values: 0x20}
      - {series: 'dmaready_gpus{instance="overdue"}', values: 8x20}
      - {series: 'dmaready_test_interval_seconds{instance="overdue",check="rdma"}', values: 900x20}
      - {series: 'dmaready_test_timestamp_seconds{instance="overdue",check="rdma",gpu="1"}', values: 0x20}
      - {series: 'dmaready_check_status{instance="overdue",check="rdma",gpu="2",status="skipped",reason="gpu_busy"}', values: 1x20}
      - {series: 'dmaready_gpus{instance="busy"}', values: 8x20}
      - {series: 'dmaready_probe_timestamp_seconds{instance="busy"}', values: 0+300x20}
      - {series: 'dmaready_test_interval_seconds{instance="busy",check="rdma"}', values: 900x20}
      - {series: 'dmaready_test_timestamp_seconds{instance="busy",check="rdma",gpu="1"}', values: 0x20}
      - {series: 'dmaready_check_status{instance="busy",check="rdma",gpu="1",status="skipped",reason="gpu_busy"}', values: 1x20}
      - {series: 'dmaready_test_interval_seconds{instance="busy",check="storage"}', values: 21600x20}
      - {series: 'dmaready_test_timestamp_seconds{instance="busy",check="storage",gpu="2"}', values: 0x20}
      - {series: 'dmaready_gpus{instance="paused"}', values: 8x20}
      - {series: 'dmaready_paused{instance="paused"}', values: 1x20}
      - {series: 'dmaready_test_interval_seconds{instance="paused",check="rdma"}', values: 900x20}
      - {series: 'dmaready_test_timestamp_seconds{instance="paused",check="rdma",gpu="1"}', values: 0x20}
    promql_expr_test:
      - expr: group by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 90m
        exp_samples:
          - {labels: '{alertname="DmareadyResultsStale",instance="hung"}', value: 1}
          - {labels: '{alertname="DmareadyResultsStale",instance="overdue"}', value: 1}

  - name: tests that do not run
    interval: 5m
    input_series:
      - {series: 'dmaready_gpus{instance="silent-kubelet"}', values: 8x20}
      - {series: 'dmaready_ready{instance="silent-kubelet"}', values: 1x20}
      - {series: 'dmaready_check_status{instance="silent-kubelet",check="rdma",gpu="1",status="skipped",reason="kubelet_silent"}', values: 1x20}
      - {series: 'dmaready_own_fault{instance="silent-kubelet"}', values: 1x20}
      - {series: 'dmaready_gpus{instance="cannot-tell"}', values: 8x20}
      - {series: 'dmaready_ready{instance="cannot-tell"}', values: 1x20}
      - {series: 'dmaready_check_status{instance="cannot-tell",check="rdma",gpu="1",status="skipped",reason="gpu_use_unknown"}', values: 1x20}
      - {series: 'dmaready_test_interval_seconds{instance="cannot-tell",check="rdma"}', values: 900x20}
      - {series: 'dmaready_test_timestamp_seconds{instance="cannot-tell",check="rdma",gpu="1"}', values: 0x20}
      - {series: 'dmaready_gpus{instance="cannot-tell-since-boot"}', values: 8x20}
      - {series: 'dmaready_ready{instance="cannot-tell-since-boot"}', values: 0x20}
      - {series: 'dmaready_verdict_info{instance="cannot-tell-since-boot",reason="gpu_use_unknown"}', values: 1x20}
      - {series: 'dmaready_check_status{instance="cannot-tell-since-boot",check="rdma",gpu="1",status="skipped",reason="gpu_use_unknown"}', values: 1x20}
      - {series: 'dmaready_capability{instance="cannot-tell-since-boot",capability="gpu_rdma",state="unknown"}', values: 1x20}
      - {series: 'dmaready_gpus{instance="expired"}', values: 8x20}
      - {series: 'dmaready_ready{instance="expired"}', values: 1x20}
      - {series: 'dmaready_check_status{instance="expired",check="storage",gpu="1",status="unknown",reason="result_expired"}', values: 1x20}
      - {series: 'dmaready_gpus{instance="never-tested"}', values: 8x20}
      - {series: 'dmaready_ready{instance="never-tested"}', values: 1x20}
      - {series: 'dmaready_check_status{instance="never-tested",check="storage",gpu="1",status="unknown",reason="not_tested_yet"}', values: 1x20}
      - {series: 'dmaready_gpus{instance="refused"}', values: 8x20}
      - {series: 'dmaready_ready{instance="refused"}', values: 1x20}
      - {series: 'dmaready_publish_failing{instance="refused"}', values: 1x20}
      - {series: 'dmaready_gpus{instance="not-direct-and-busy"}', values: 8x20}
      - {series: 'dmaready_ready{instance="not-direct-and-busy"}', values: 0x20}
      - {series: 'dmaready_verdict_info{instance="not-direct-and-busy",reason="buffer_left_vram"}', values: 1x20}
      - {series: 'dmaready_check_status{instance="not-direct-and-busy",check="rdma",gpu="1",status="skipped",reason="gpu_busy"}', values: 1x20}
      - {series: 'dmaready_capability{instance="not-direct-and-busy",capability="gpu_storage_direct",state="unknown"}', values: 1x20}
      - {series: 'dmaready_gpus{instance="busy"}', values: 8x20}
      - {series: 'dmaready_ready{instance="busy"}', values: 0x20}
      - {series: 'dmaready_check_status{instance="busy",check="rdma",gpu="1",status="skipped",reason="gpu_busy"}', values: 1x20}
      - {series: 'dmaready_capability{instance="busy",capability="gpu_rdma",state="unknown"}', values: 1x20}
      - {series: 'dmaready_own_fault{instance="busy"}', values: 0x20}
      - {series: 'dmaready_gpus{instance="brief"}', values: 8x20}
      - {series: 'dmaready_ready{instance="brief"}', values: 1x20}
      - {series: 'dmaready_check_status{instance="brief",check="rdma",gpu="1",status="skipped",reason="test_in_progress"}', values: 1x4 stale}
    promql_expr_test:
      - expr: group by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 90m
        exp_samples:
          - {labels: '{alertname="DmareadyOwnFault",instance="silent-kubelet"}', value: 1}
          - {labels: '{alertname="DmareadyTestsBlocked",instance="cannot-tell"}', value: 1}
          - {labels: '{alertname="DmareadyResultsStale",instance="cannot-tell"}', value: 1}
          - {labels: '{alertname="DmareadyTestsBlocked",instance="cannot-tell-since-boot"}', value: 1}
          - {labels: '{alertname="DmareadyNodeNotReady",instance="cannot-tell-since-boot"}', value: 1}
          - {labels: '{alertname="DmareadyResultsStale",instance="expired"}', value: 1}
          - {labels: '{alertname="DmareadyTestsBlocked",instance="never-tested"}', value: 1}
          - {labels: '{alertname="DmareadyPublishFailing",instance="refused"}', value: 1}
          - {labels: '{alertname="DmareadyNodeNotReady",instance="not-direct-and-busy"}', value: 1}

  - name: a long job, and a pause that somebody forgot
    interval: 5m
    input_series:
      - {series: 'dmaready_gpus{instance="paused"}', values: 8x320}
      - {series: 'dmaready_ready{instance="paused"}', values: 1x320}
      - {series: 'dmaready_paused{instance="paused"}', values: 1x320}
      - {series: 'dmaready_check_status{instance="paused",check="rdma",gpu="1",status="skipped",reason="paused"}', values: 1x320}
      - {series: 'dmaready_gpus{instance="busy"}', values: 8x320}
      - {series: 'dmaready_ready{instance="busy"}', values: 1x320}
      - {series: 'dmaready_check_status{instance="busy",check="rdma",gpu="1",status="skipped",reason="gpu_busy"}', values: 1x320}
    promql_expr_test:
      - expr: group by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 23h
        exp_samples: []
      - expr: group by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 26h
        exp_samples:
          - {labels: '{alertname="DmareadyTestsBlocked",instance="paused"}', value: 1}

  - name: missing daemons, without kube-state-metrics
    interval: 5m
    input_series:
      - {series: 'up{job="dmaready/dmaready",instance="down"}', values: 0x9}
      - {series: 'dmaready_gpus{instance="vanished"}', values: 8 stale}
      - {series: 'up{job="dmaready/dmaready",instance="cpu"}', values: 1 0x8}
      - {series: 'dmaready_gpus{instance="cpu"}', values: 0 stale}
      - {series: 'up{job="other",instance="other"}', values: 0x9}
    promql_expr_test:
      - expr: group by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="DmareadyDaemonMissing",instance="down"}', value: 1}
          - {labels: '{alertname="DmareadyDaemonMissing",instance="vanished"}', value: 1}

  - name: missing daemons, with kube-state-metrics
    interval: 5m
    input_series:
      - {series: 'kube_node_status_capacity{instance="ksm:80",node="no-pod",resource="amd_com_gpu"}', values: 8x9}
      - {series: 'kube_node_status_capacity{instance="ksm:80",node="fine",resource="amd_com_gpu"}', values: 8x9}
      - {series: 'dmaready_gpus{instance="fine"}', values: 8x9}
      - {series: 'dmaready_gpus{instance="scaled-away"}', values: 8 stale}
    promql_expr_test:
      - expr: group by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="DmareadyDaemonMissing",instance="no-pod"}', value: 1}

  - name: below the fleet
    interval: 5m
    input_series:
      - {series: 'dmaready_pair_info{instance="slow",gpu="1",nic="n",nic_model="400G"}', values: 1x12}
      - {series: 'dmaready_rdma_bandwidth_bytes_per_second{instance="slow",gpu="1",nic="n",mode="dmabuf"}', values: 39x12}
      - {series: 'dmaready_pair_info{instance="a",gpu="1",nic="n",nic_model="400G"}', values: 1x12}
      - {series: 'dmaready_rdma_bandwidth_bytes_per_second{instance="a",gpu="1",nic="n",mode="dmabuf"}', values: 48x12}
      - {series: 'dmaready_pair_info{instance="b",gpu="1",nic="n",nic_model="400G"}', values: 1x12}
      - {series: 'dmaready_rdma_bandwidth_bytes_per_second{instance="b",gpu="1",nic="n",mode="dmabuf"}', values: 48x12}
      - {series: 'dmaready_pair_info{instance="c",gpu="1",nic="n",nic_model="400G"}', values: 1x12}
      - {series: 'dmaready_rdma_bandwidth_bytes_per_second{instance="c",gpu="1",nic="n",mode="dmabuf"}', values: 49x12}
      - {series: 'dmaready_pair_info{instance="d",gpu="1",nic="n",nic_model="400G"}', values: 1x12}
      - {series: 'dmaready_rdma_bandwidth_bytes_per_second{instance="d",gpu="1",nic="n",mode="dmabuf"}', values: 45x12}
      - {series: 'dmaready_pair_info{instance="older-card",gpu="1",nic="n",nic_model="200G"}', values: 1x12}
      - {series: 'dmaready_rdma_bandwidth_bytes_per_second{instance="older-card",gpu="1",nic="n",mode="dmabuf"}', values: 24x12}
      - {series: 'dmaready_pair_info{instance="too-few-peers",gpu="1",nic="n",nic_model="200G"}', values: 1x12}
      - {series: 'dmaready_rdma_bandwidth_bytes_per_second{instance="too-few-peers",gpu="1",nic="n",mode="dmabuf"}', values: 10x12}
      - {series: 'dmaready_rdma_bandwidth_bytes_per_second{instance="a",gpu="1",nic="n",mode="peermem"}', values: 20x12}
      - {series: 'dmaready_rdma_bandwidth_bytes_per_second{instance="slow",gpu="1",nic="n",mode="host"}', values: 49x12}
    promql_expr_test:
      - expr: group by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 55m
        exp_samples:
          - {labels: '{alertname="DmareadyPairBelowFleet",instance="slow"}', value: 1}
