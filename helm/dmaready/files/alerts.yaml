# These rules take `instance` to be the node. docs/monitoring.md explains each alert.
groups:
  - name: dmaready
    rules:
      # Nodes that somebody has taken out of service. Without Kubernetes, put your own series here.
      - record: instance:dmaready_cordoned:info
        expr: |
          group by (instance) (label_replace(kube_node_spec_unschedulable == 1, "instance", "$1", "node", "(.+)"))

      # Nodes that had a GPU within the last day, lack an expected one, or cannot tell.
      - record: instance:dmaready_gpu_node:info
        expr: |
          group by (instance) (
            max_over_time(dmaready_gpus[1d]) > 0
            or dmaready_check_status{reason=~"device_missing|topology_unreadable"}
          )

      - record: instance:dmaready_in_service:info
        expr: instance:dmaready_gpu_node:info unless on (instance) instance:dmaready_cordoned:info

      # Each pair's best GPU mode, with its hardware.
      - record: pair:dmaready_rdma_bandwidth_bytes_per_second:max
        expr: |
          max by (instance, gpu, nic, port, direction) (
            dmaready_rdma_bandwidth_bytes_per_second{mode=~"dmabuf|peermem"}
          )
          * on (instance, gpu, nic, port) group_left (gpu_model, nic_model, expected, distance)
          group by (instance, gpu, nic, port, gpu_model, nic_model, expected, distance) (dmaready_pair_info)

      # The median of each kind of hardware that has at least five pairs.
      - record: hardware:dmaready_rdma_bandwidth_bytes_per_second:median
        expr: |
          quantile without (instance, gpu, nic, port) (0.5, pair:dmaready_rdma_bandwidth_bytes_per_second:max)
          and count without (instance, gpu, nic, port) (pair:dmaready_rdma_bandwidth_bytes_per_second:max) >= 5

      # Tests that a job or an operator has put off. Every other reason for a skip is somebody's fault.
      - record: check:dmaready_excused:info
        expr: |
          group by (instance, check, gpu) (
            dmaready_check_status{status="skipped", reason=~"gpu_busy|nic_in_use|paused"}
          )

      # Nodes that are not ready only for want of such a test, or of an idle peer.
      - record: instance:dmaready_untested:info
        expr: |
          group by (instance) (dmaready_ready == 0)
          and on (instance) (
            check:dmaready_excused:info{check="rdma"}
            and on (instance) dmaready_capability{capability="gpu_rdma", state="unknown"} == 1
            or check:dmaready_excused:info{check="storage"}
            and on (instance) dmaready_capability{capability="gpu_storage_direct", state="unknown"} == 1
            or dmaready_verdict_info{reason=~"gpu_busy|nic_in_use|no_idle_peer|peer_left"}
            or dmaready_verdict_info{reason="result_expired"}
            and on (instance, nic) dmaready_check_status{check="fabric", reason=~"gpu_busy|nic_in_use|no_idle_peer"}
            and on (instance) dmaready_capability{capability="gpu_rdma", state="yes"} == 1
          )
          unless on (instance) dmaready_capability{capability="gpu_rdma", state="no"} == 1
          unless on (instance) dmaready_verdict_info{verdict="no"}

      # Nodes that have not been ready for 13 minutes, for any other cause.
      - record: instance:dmaready_not_ready:info
        expr: |
          group by (instance) (dmaready_ready == 0 and max_over_time(dmaready_ready[13m]) == 0)
          and on (instance) last_over_time(dmaready_ready[1h] offset 13m)
          and on (instance) instance:dmaready_in_service:info
          unless on (instance) max_over_time(instance:dmaready_untested:info[13m])

      # Failures that came and went on nodes that stopped being ready three times in the last hour.
      - record: device:dmaready_unsteady:info
        expr: |
          group by (instance, reason, gpu, nic, volume) (
            count_over_time(dmaready_check_status{status="fail", blame!="fabric"}[1h])
            < on (instance) group_left () max by (instance) (count_over_time(dmaready_ready[1h]))
          )
          and on (instance) resets(dmaready_ready[1h]) >= 3
          and on (instance) instance:dmaready_in_service:info

      # The number of nodes on which one rail has the same network fault, if it is four or more.
      - record: rail:dmaready_failing_nodes:count
        expr: |
          count by (nic, reason) (
            group by (instance, nic, reason) (
              dmaready_check_status{status="fail", blame!="fabric", nic!="", reason=~"port_down|port_slow|port_flapping|no_usable_gid|no_route|no_answer|long_packets_dropped|packet_loss"}
              or device:dmaready_unsteady:info{nic!="", reason=~"port_down|port_slow|port_flapping|no_usable_gid|no_route|no_answer|long_packets_dropped|packet_loss"}
            )
            and on (instance) instance:dmaready_in_service:info
          ) >= 4

      # The failures that DmareadyRailDown or DmareadyFabricFault speaks for.
      - record: device:dmaready_shared_fault:info
        expr: |
          group by (instance, nic, reason) (
            dmaready_check_status{status="fail"} and on (nic, reason) rail:dmaready_failing_nodes:count
            or dmaready_check_status{status="fail", blame="fabric"}
          )

      # The chief fault; or, if another alert speaks for that, any other that the node's own test found.
      - alert: DmareadyNodeNotReady
        expr: |
          group by (instance, reason, gpu, nic, volume) (
            (
              dmaready_verdict_info
              or (
                dmaready_check_status{check="rdma", status="fail"}
                and on (instance) (dmaready_verdict_info and on (instance, nic, reason) device:dmaready_shared_fault:info)
              )
            )
            unless on (instance, nic, reason) device:dmaready_shared_fault:info
          )
          and on (instance) instance:dmaready_not_ready:info
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} is not ready{{ with $labels.reason }}: {{ . }}{{ end }}{{ with $labels.gpu }}, GPU {{ . }}{{ end }}{{ with $labels.nic }}, {{ . }}{{ end }}{{ with $labels.volume }}, {{ . }}{{ end }}"
          description: "Run dmaready status on the node: it says what was seen, and the fix."
          runbook_url: "docs/runbook.md#{{ or $labels.reason `first-steps` }}"

      - alert: DmareadyNodeUnsteady
        expr: |
          (device:dmaready_unsteady:info{reason="port_down"} or on (instance, nic) device:dmaready_unsteady:info)
          unless on (nic) rail:dmaready_failing_nodes:count
          unless on (instance) instance:dmaready_not_ready:info
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} keeps failing and recovering: {{ $labels.reason }}{{ with $labels.gpu }}, GPU {{ . }}{{ end }}{{ with $labels.nic }}, {{ . }}{{ end }}{{ with $labels.volume }}, {{ . }}{{ end }}"
          description: "It stopped being ready three times in an hour. Jobs land on it in between."
          runbook_url: "docs/runbook.md#{{ $labels.reason }}"

      # A rail that goes down also flaps and gets no answer, so port_down speaks for those.
      - alert: DmareadyRailDown
        expr: rail:dmaready_failing_nodes:count{reason="port_down"} or on (nic) rail:dmaready_failing_nodes:count
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "Rail {{ $labels.nic }} fails on {{ $value }} nodes: {{ $labels.reason }}"
          description: "Look at the switch that they share before any node. dmaready fleet lists them."
          runbook_url: "docs/runbook.md#{{ $labels.reason }}"

      - alert: DmareadyDataCorruption
        expr: |
          group by (instance, reason, check, gpu, nic, volume) (
            dmaready_check_status{reason=~"data_mismatch|corrupt_in_transit"}
          )
          unless on (instance) instance:dmaready_cordoned:info
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} corrupted data in its {{ $labels.check }} test{{ with $labels.gpu }}, GPU {{ . }}{{ end }}{{ with $labels.nic }}, {{ . }}{{ end }}{{ with $labels.volume }}, {{ . }}{{ end }}"
          description: "A transfer reported success, but the data was wrong. Drain the node."
          runbook_url: "docs/runbook.md#{{ $labels.reason }}"

      # A cordon stops no job that is already running.
      - alert: DmareadyCordonedNodeCorrupts
        expr: |
          group by (instance, reason) (dmaready_check_status{reason=~"data_mismatch|corrupt_in_transit"})
          and on (instance) instance:dmaready_cordoned:info
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} is cordoned, and has corrupted data"
          description: "Make sure that no job still runs there, and keep the cordon until a retest is clean."
          runbook_url: "docs/runbook.md#{{ $labels.reason }}"

      # The ten minutes bridge the recoveries of a fault that comes and goes.
      - alert: DmareadyFabricFault
        expr: |
          count by (leaf, nic, reason) (
            group by (instance, leaf, nic, reason) (
              max_over_time(dmaready_check_status{status="fail", blame="fabric"}[10m])
            )
            and on (instance) instance:dmaready_in_service:info
          )
        for: 20m
        labels:
          severity: critical
        annotations:
          summary: "The fabric fails on rail {{ $labels.nic }}{{ with $labels.leaf }}, leaf {{ . }}{{ end }}: {{ $labels.reason }}"
          description: "Nodes that report it: {{ $value }}. Their own ports work, so look at the switches and their uplinks."
          runbook_url: "docs/runbook.md#{{ $labels.reason }}"

      - alert: DmareadyFabricDegraded
        expr: |
          count by (leaf, nic, reason) (
            group by (instance, leaf, nic, reason) (
              dmaready_check_status{check="fabric", status="warn"}
              or dmaready_check_status{blame=~"path|undetermined"}
            )
            and on (instance) instance:dmaready_in_service:info
          )
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: "Traffic between nodes suffers on rail {{ $labels.nic }}{{ with $labels.leaf }}, leaf {{ . }}{{ end }}: {{ $labels.reason }}"
          description: "Nodes that report it: {{ $value }}. dmaready status on one of them names the other end."
          runbook_url: "docs/runbook.md#{{ $labels.reason }}"

      # Busy peers are no fault. These causes are usually common to the fleet, so it fires once.
      - alert: DmareadyFabricUntested
        expr: |
          count by (reason) (
            group by (instance, reason) (dmaready_check_status{reason=~"peer_unreachable|peer_refused|no_shared_rail"})
            and on (instance) instance:dmaready_in_service:info
          )
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: "The fabric is not being tested: {{ $labels.reason }}"
          description: "Nodes that report it: {{ $value }}. A bad cable or switch would go unseen there."
          runbook_url: "docs/runbook.md#{{ $labels.reason }}"

      # Advice such as acs_redirect or cross_numa is left out: if it costs bandwidth, below_floor follows.
      - alert: DmareadyNodeDegraded
        expr: |
          group by (instance, reason) (
            dmaready_check_status{check!="fabric", reason=~"below_floor|slower_than_siblings|slower_than_before|intermittent_failure|link_downtrained|error_storm|uncorrectable_error|bond_member_down|virtual_functions_down|mtu_smaller|no_routable_address|setting_unmatched|completion_error|gpu_error|io_error|volume_full|volume_changed|timed_out|worker_crashed|worker_stuck"}
          )
          and on (instance) dmaready_ready == 1
          unless on (instance) instance:dmaready_cordoned:info
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} is ready, but reports {{ $labels.reason }}"
          description: "Jobs still land on this node, and may run slowly."
          runbook_url: "docs/runbook.md#{{ $labels.reason }}"

      # Bounced storage counts only in a fleet where some node has had direct storage.
      - alert: DmareadyStagedPath
        expr: |
          group by (instance, reason) (
            dmaready_check_status{reason="buffer_left_vram"}
            or (
              dmaready_check_status{status!="unknown", reason="storage_bounced"}
              and on () max_over_time(dmaready_capability{capability="gpu_storage_direct", state="yes"}[1d]) == 1
            )
          )
          unless on (instance) instance:dmaready_cordoned:info
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} stages GPU transfers through host memory"
          description: "Transfers work, but they load the CPU's memory and are not direct."
          runbook_url: "docs/runbook.md#{{ $labels.reason }}"

      # A result may grow old under a job or a pause, and for no other reason. The fabric's also wait for peers.
      - alert: DmareadyResultsStale
        expr: |
          group by (instance) (
            time() - dmaready_probe_timestamp_seconds > 600
            or dmaready_check_status{check!="fabric", reason=~"result_expired|stale"}
            or (
              time() - dmaready_test_timestamp_seconds{check!="fabric"}
              > on (instance, check) group_left () 3 * max by (instance, check) (dmaready_test_interval_seconds)
              unless on (instance, check, gpu) check:dmaready_excused:info
              unless on (instance) dmaready_paused == 1
            )
          )
          and on (instance) instance:dmaready_in_service:info
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} has stopped testing"
          description: "Its probes or an idle device's tests are overdue, so its results cannot be relied on."
          runbook_url: "docs/runbook.md#stale"

      # A load with no process delays only one test, and a write budget comes back. If either lasts, results
      # go stale. A full volume and dmaready's own faults have alerts of their own.
      - alert: DmareadyTestsBlocked
        expr: |
          group by (instance, reason) (
            (
              dmaready_check_status{check!="fabric", status="skipped", reason!~"gpu_busy|nic_in_use|paused|gpu_load_unexplained|write_budget_spent|volume_full"}
              unless on (instance) dmaready_own_fault == 1
            )
            or (dmaready_check_status{check!="fabric", reason="not_tested_yet"} unless on (instance) dmaready_paused == 1)
            or (
              dmaready_check_status{reason="paused"}
              and on (instance) (dmaready_paused offset 1d == 1 and min_over_time(dmaready_paused[1d]) == 1)
            )
          )
          and on (instance) instance:dmaready_in_service:info
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} is not being tested: {{ $labels.reason }}"
          description: "Something other than a job keeps its tests from running."
          runbook_url: "docs/runbook.md#{{ $labels.reason }}"

      # Jobs come first, so nothing else says that they have kept the test away since boot, or for a week.
      - alert: DmareadyNodeUntested
        expr: |
          group by (instance) (
            instance:dmaready_untested:info
            or (
              time() - dmaready_test_timestamp_seconds{check="rdma"} > 7 * 86400
              and on (instance, check, gpu) check:dmaready_excused:info
            )
          )
          and on (instance) instance:dmaready_in_service:info
          unless on (instance) dmaready_paused == 1
        for: 6h
        labels:
          severity: warning
        annotations:
          summary: "Jobs leave no time to test {{ $labels.instance }}"
          description: "Nothing is known to be wrong. Cordon it until its jobs end and its tests have run."
          runbook_url: "docs/runbook.md#gpu_busy"

      - alert: DmareadyOwnFault
        expr: |
          max by (instance) (dmaready_own_fault) == 1
          and on (instance) instance:dmaready_in_service:info
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "dmaready's own image or set-up keeps it from testing {{ $labels.instance }}"
          description: "The hardware may be fine. GET /selfz names the reason; the last results will expire."
          runbook_url: "docs/runbook.md#first-steps"

      - alert: DmareadyPublishFailing
        expr: max by (instance) (dmaready_publish_failing) == 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "dmaready cannot write the labels of {{ $labels.instance }}"
          description: "Its log says why. Labels that become wrong are dropped, so jobs may avoid a healthy node."
          runbook_url: "docs/runbook.md#first-steps"

      # A target that is down, a GPU node of kube-state-metrics with no target (where targets carry node names,
      # not ports), or, without kube-state-metrics, a target that vanished within the hour.
      - alert: DmareadyDaemonMissing
        expr: |
          group by (instance) (
            (up{job=~".*dmaready.*"} == 0 unless on (instance) max_over_time(dmaready_gpus[1d]) == 0)
            or (
              label_replace(kube_node_status_capacity{resource="amd_com_gpu"} > 0, "instance", "$1", "node", "(.+)")
              unless on () dmaready_gpus{instance=~".*:.*"}
            )
            or (max_over_time(dmaready_gpus[1h]) > 0 unless on () kube_node_status_capacity)
          )
          unless on (instance) dmaready_gpus
          unless on (instance) instance:dmaready_cordoned:info
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "dmaready is not answering on {{ $labels.instance }}"
          description: "Nothing tests this node. Read the log of its dmaready pod or unit."
          runbook_url: "docs/runbook.md#first-steps"

      - alert: DmareadyPairBelowFleet
        expr: |
          min by (instance, gpu, nic) (
            pair:dmaready_rdma_bandwidth_bytes_per_second:max
            / ignoring (instance, gpu, nic, port) group_left () hardware:dmaready_rdma_bandwidth_bytes_per_second:median
          ) < 0.85
          unless on (instance) instance:dmaready_cordoned:info
        for: 45m
        labels:
          severity: warning
        annotations:
          summary: "GPU {{ $labels.gpu }} and {{ $labels.nic }} on {{ $labels.instance }} are slower than others like them"
          description: "They reach {{ $value | humanizePercentage }} of the fleet's median for the same hardware."
          runbook_url: "docs/runbook.md#below_floor"

      # When every node slows down together, none stands out. The 90th percentile ignores a lucky hour.
      - alert: DmareadyFleetSlower
        expr: |
          min by (gpu_model, nic_model) (
            hardware:dmaready_rdma_bandwidth_bytes_per_second:median
            / quantile_over_time(0.9, hardware:dmaready_rdma_bandwidth_bytes_per_second:median[7d])
          ) < 0.9
        for: 45m
        labels:
          severity: warning
        annotations:
          summary: "Nodes with GPU {{ $labels.gpu_model }} and NIC {{ $labels.nic_model }} have slowed down together"
          description: "Their median is {{ $value | humanizePercentage }} of its level in the last week. Look for a new kernel, driver or firmware."
          runbook_url: "docs/runbook.md#slower_than_before"
