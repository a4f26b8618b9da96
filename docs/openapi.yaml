openapi: 3.1.0
info:
  title: dmaready
  version: "1"
  description: The daemon's HTTP interface. api.md gives its limits. Later releases may add fields.
servers:
  - url: http://127.0.0.1:9840
paths:
  /:
    get:
      summary: The status page
      responses:
        "200": {description: One self-contained page, content: {text/html: {schema: {type: string}}}}
  /metrics:
    get:
      summary: Prometheus metrics
      responses:
        "200": {$ref: "#/components/responses/Text"}
  /healthz:
    get:
      summary: Whether the daemon's own loop runs, whatever the hardware does
      responses:
        "200": {$ref: "#/components/responses/Text"}
  /selfz:
    get:
      summary: Whether dmaready's own image and set-up let it test; a 503 gives the reason
      responses:
        "200": {$ref: "#/components/responses/Text"}
        "503": {$ref: "#/components/responses/Text"}
  /readyz:
    get:
      summary: Whether the node is ready; a 503 gives the reason
      parameters:
        - &gpus
          name: gpu
          in: query
          description: Answer for these GPUs alone. Indexes, PCI addresses or render nodes, with commas between
          schema: {type: string}
      responses:
        "400": {$ref: "#/components/responses/Refusal"}
        "200": {$ref: "#/components/responses/Text"}
        "503": {$ref: "#/components/responses/Text"}
  /v1/health:
    get:
      summary: The report
      parameters: [*gpus]
      responses:
        "200": {$ref: "#/components/responses/Report"}
        "400": {$ref: "#/components/responses/Refusal"}
  /v1/history:
    get:
      summary: Recent results and changes
      responses:
        "200":
          description: The history
          content: {application/json: {schema: {$ref: "#/components/schemas/History"}}}
  /v1/retest:
    post:
      summary: Survey the host and run every test
      security: [{bearer: []}, {relayed: []}]
      parameters:
        - {name: wait, in: query, description: Reply with the result, schema: {type: boolean, default: false}}
        - {name: peer, in: query, description: "Only test the fabric, with this HOST[:PORT]", schema: {type: string}}
      responses:
        "200": {$ref: "#/components/responses/Report"}
        "202":
          description: Queued. Requests that get the same number share one retest.
          content:
            application/json:
              schema: {type: object, required: [retest], properties: {retest: {type: integer}}}
        "400": {$ref: "#/components/responses/Refusal"}
        "401": {$ref: "#/components/responses/Refusal"}
        "403": {$ref: "#/components/responses/Refusal"}
        "409": {$ref: "#/components/responses/Refusal", description: "Transfers are paused, or the peer cannot be met"}
  /v1/meet:
    get:
      summary: How daemons meet to test the fabric; not for other clients
      responses:
        "101": {description: The connection goes on as TLS with the fabric secret as its key}
        "403": {$ref: "#/components/responses/Refusal", description: The fabric test is off}
        "426": {$ref: "#/components/responses/Refusal", description: The Upgrade header names another protocol}
  /v1/pause:
    post:
      summary: Stop transfers for a while
      security: [{bearer: []}, {relayed: []}]
      parameters:
        - {name: for, in: query, description: A duration such as 30m, schema: {type: string, default: 1h}}
      responses:
        "200": {$ref: "#/components/responses/Report"}
        "400": {$ref: "#/components/responses/Refusal"}
        "401": {$ref: "#/components/responses/Refusal"}
        "403": {$ref: "#/components/responses/Refusal"}
  /v1/resume:
    post:
      summary: End a pause
      security: [{bearer: []}, {relayed: []}]
      responses:
        "200": {$ref: "#/components/responses/Report"}
        "400": {$ref: "#/components/responses/Refusal"}
        "401": {$ref: "#/components/responses/Refusal"}
        "403": {$ref: "#/components/responses/Refusal"}
  /v1/forget:
    post:
      summary: Take the node's hardware, volumes and speeds as they now are
      security: [{bearer: []}, {relayed: []}]
      responses:
        "200": {$ref: "#/components/responses/Report"}
        "400": {$ref: "#/components/responses/Refusal"}
        "401": {$ref: "#/components/responses/Refusal"}
        "403": {$ref: "#/components/responses/Refusal"}
  /v1/corruption:
    post:
      summary: Store corruption that a test outside the daemon found
      security: [{bearer: []}, {relayed: []}]
      requestBody:
        content:
          application/json:
            schema: {$ref: "#/components/schemas/Finding"}
      responses:
        "200": {$ref: "#/components/responses/Report"}
        "400": {$ref: "#/components/responses/Refusal"}
        "401": {$ref: "#/components/responses/Refusal"}
        "403": {$ref: "#/components/responses/Refusal"}
components:
  securitySchemes:
    relayed:
      type: apiKey
      in: header
      name: X-Dmaready-Authorization
      description: What Authorization would hold, for a proxy that keeps that header, as the Kubernetes API server does.
    bearer: {type: http, scheme: bearer, description: The content of --token-file. The control socket needs none.}
  responses:
    Text: {description: Plain text, content: {text/plain: {schema: {type: string}}}}
    Report:
      description: The report
      content: {application/json: {schema: {$ref: "#/components/schemas/Report"}}}
    Refusal:
      description: Why the request was refused
      content:
        application/json:
          schema: {type: object, required: [error], properties: {error: {type: string}}}
  schemas:
    State: {enum: ["yes", "no", unknown]}
    Time: {type: string, format: date-time, pattern: '^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ$'}
    Gigabytes: {type: number, minimum: 0, description: 10^9 bytes a second}
    Reason: {type: string, pattern: '^[a-z0-9_]+$', description: Each has an entry in runbook.md}
    Capability:
      enum: [kernel_dmabuf, gpu_rdma, gpu_rdma_dmabuf, gpu_rdma_peermem, gpu_rdma_direct, gpu_storage_direct,
        gpu_rdma_fabric]
    Capabilities:
      type: object
      minProperties: 6
      propertyNames: {$ref: "#/components/schemas/Capability"}
      additionalProperties: {$ref: "#/components/schemas/State"}
    Versions: {type: object, additionalProperties: {type: string}, description: "Drivers, firmware and kernel modules"}
    Slot: {type: string, description: The firmware's name for the PCI slot; absent if it has none}
    Serial: {type: string, description: The card's serial number; absent if the card does not tell}
    Report:
      type: object
      unevaluatedProperties: false
      required: [schema, version, node, ready, verdict, summary, required, capabilities, kernel, gpus, nics, pairs, libraries, checks]
      properties:
        schema: {const: 1}
        version: {type: string, description: Of dmaready}
        node: {type: string}
        ready: {type: boolean, description: Whether verdict is yes}
        verdict: {$ref: "#/components/schemas/State"}
        reason: {$ref: "#/components/schemas/Reason", description: "The chief one, unless ready"}
        summary: {type: string}
        required: {type: array, items: {$ref: "#/components/schemas/Capability"}}
        probed_at: {$ref: "#/components/schemas/Time"}
        paused_until: {$ref: "#/components/schemas/Time"}
        last_retest:
          description: What came of the latest retest since the daemon started
          type: object
          additionalProperties: false
          required: [tested, left_out, peer_problems]
          properties:
            tested: {type: integer, description: How many tests gave a result}
            left_out: {type: array, items: {$ref: "#/components/schemas/Subject"}}
            peer_problems:
              description: What went wrong in meetings with the peer that the retest named, whichever end is to blame
              type: array
              items: {$ref: "#/components/schemas/Finding"}
        capabilities: {$ref: "#/components/schemas/Capabilities"}
        kernel:
          type: object
          additionalProperties: false
          required: [release, p2pdma, move_notify, source]
          properties:
            release: {type: string}
            p2pdma: {$ref: "#/components/schemas/State"}
            move_notify: {$ref: "#/components/schemas/State"}
            source: {type: string, description: The host file that answered}
        gpus:
          type: array
          items:
            type: object
            additionalProperties: false
            required: [address, vendor, ready, verdict, capabilities]
            properties:
              address: {type: string}
              index: {type: integer, description: "From 0 in order of address, counting excluded GPUs too"}
              slot: {$ref: "#/components/schemas/Slot"}
              serial: {$ref: "#/components/schemas/Serial"}
              vendor: {enum: [amd, nvidia]}
              model: {type: string, description: PCI vendor and device id}
              numa_node: {type: integer, description: -1 if unknown}
              partitions: {type: integer}
              ready: {type: boolean, description: Whether this GPU's verdict is yes}
              verdict: {$ref: "#/components/schemas/State"}
              capabilities: {$ref: "#/components/schemas/Capabilities"}
              versions: {$ref: "#/components/schemas/Versions"}
        nics:
          type: array
          items:
            type: object
            additionalProperties: false
            required: [name, ports]
            properties:
              name: {type: string}
              address: {type: string}
              interface: {type: string, description: That of its first port}
              slot: {$ref: "#/components/schemas/Slot"}
              serial: {$ref: "#/components/schemas/Serial"}
              model: {type: string}
              numa_node: {type: integer}
              versions: {$ref: "#/components/schemas/Versions"}
              ports:
                type: array
                items:
                  type: object
                  additionalProperties: false
                  properties:
                    port: {type: integer}
                    state: {type: string}
                    interface: {type: string, description: Its network interface; absent if it has none on the host}
                    mtu: {type: integer, description: "Of a RoCE port's interface, in bytes"}
                    link_layer: {enum: [Ethernet, InfiniBand]}
                    gigabytes_per_second: {$ref: "#/components/schemas/Gigabytes"}
        pairs:
          description: Each GPU with each of its rails
          type: array
          items:
            type: object
            additionalProperties: false
            required: [gpu, nic, port, distance]
            properties:
              gpu: {type: string}
              nic: {type: string}
              nic_address: {type: string, description: PCI address}
              port: {type: integer}
              distance: {enum: [switch, host_bridge, numa, cross_numa, unknown]}
              expected_gigabytes_per_second: {$ref: "#/components/schemas/Gigabytes"}
        libraries:
          description: Those that the tests behind these results loaded
          type: array
          items:
            type: object
            additionalProperties: false
            required: [name, path, version]
            properties:
              name: {type: string}
              path: {type: string}
              version: {type: string, description: Empty if the library does not tell}
        counters:
          description: The host's error and flap counters that are above zero. probes.md explains each
          type: array
          items:
            type: object
            additionalProperties: false
            required: [name, value]
            properties:
              name: {type: string}
              value: {type: integer, minimum: 1}
              device: {type: string, description: "The PCI address that counts it, which may be a bridge's"}
              gpu: {type: string}
              nic: {type: string}
              nic_address: {type: string}
              port: {type: integer}
        checks: {type: array, items: {$ref: "#/components/schemas/Finding"}}
    Subject:
      type: object
      required: [name]
      properties:
        name: {enum: [kernel, topology, platform, rdma, storage, fabric]}
        gpu: {type: string, description: PCI address}
        nic: {type: string, description: "Its name, which can change"}
        nic_address: {type: string, description: PCI address}
        port: {type: integer}
        volume: {type: string}
        mode: {enum: [dmabuf, peermem, host, direct, bounced, posix]}
        direction: {enum: [to_gpu, from_gpu, loopback, to_peer, from_peer, read, write, randread, randwrite]}
    Finding:
      $ref: "#/components/schemas/Subject"
      unevaluatedProperties: false
      required: [status]
      properties:
        status: {enum: [pass, warn, fail, unsupported, skipped, unknown]}
        reason: {$ref: "#/components/schemas/Reason"}
        likely_cause: {$ref: "#/components/schemas/Reason"}
        message: {type: string, description: What was seen}
        fix: {type: string}
        fault: {enum: [host, container]}
        direct: {$ref: "#/components/schemas/State", description: Whether the data kept out of host memory}
        gigabytes_per_second: {$ref: "#/components/schemas/Gigabytes", description: Only if verified}
        expected_gigabytes_per_second: {$ref: "#/components/schemas/Gigabytes"}
        peer: {type: string, description: The other node of a fabric test}
        leaf: {type: string, description: "The switch of this node's own port, if --leaf tells"}
        blame: {enum: [node, fabric, path, undetermined], description: Whose fault a fabric failure was shown to be}
        accusers:
          type: array
          description: The peers with which data has arrived wrong, and where their daemons listen
          items: {type: object, properties: {peer: {type: string}, host: {type: string}, port: {type: integer}}}
        flows:
          type: array
          description: One for each queue pair of a fabric test
          items: {type: object, properties: {label: {type: integer}, passed: {type: boolean}}}
        duration_seconds: {type: number}
        measured_at: {$ref: "#/components/schemas/Time"}
        details: {type: object, additionalProperties: {type: number}, description: See rdma.md and storage.md}
      if: {properties: {status: {const: pass}}}
      else: {required: [reason, message, fix, fault]}
    Change:
      type: object
      additionalProperties: false
      required: [what, from, to]
      properties:
        at: {$ref: "#/components/schemas/Time"}
        what: {type: string}
        from: {type: string, description: Empty if it was absent}
        to: {type: string}
    History:
      type: object
      additionalProperties: false
      required: [schema, changes, changed_since_last_pass, results]
      properties:
        schema: {const: 1}
        last_pass: {$ref: "#/components/schemas/Time"}
        changes: {type: array, maxItems: 200, items: {$ref: "#/components/schemas/Change"}}
        changed_since_last_pass: {type: array, items: {$ref: "#/components/schemas/Change"}}
        problems:
          description: Each failure, warning and unknown that lasts, and the last 100 failures and 100 others that ended
          type: array
          items:
            $ref: "#/components/schemas/Subject"
            unevaluatedProperties: false
            required: [reason, status, message, began]
            properties:
              reason: {$ref: "#/components/schemas/Reason"}
              status: {enum: [fail, warn, unknown], description: The worst that it has been}
              message: {type: string}
              began: {$ref: "#/components/schemas/Time"}
              ended: {$ref: "#/components/schemas/Time"}
        results:
          type: array
          maxItems: 256
          items:
            $ref: "#/components/schemas/Subject"
            unevaluatedProperties: false
            required: [unix_times, gigabytes_per_second]
            properties:
              unix_times: {type: array, maxItems: 96, items: {type: integer}}
              gaps:
                description: >-
                  The index of each figure before which none stood for a time, as in an outage. One past the last
                  figure means that none stands now
                type: array
                items: {type: integer, minimum: 1, maximum: 96}
              gigabytes_per_second: {type: array, items: {$ref: "#/components/schemas/Gigabytes"}}
