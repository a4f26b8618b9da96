{{- /*
For kubectl get: fails if a Node or a device rule bears anything of ours, by calling a template that does not exist.
Other programs may share the prefix, so keys are matched by name. Our other labels are never written without boot-id.
*/ -}}
{{- range .items}}
  {{- $found := false}}
  {{- range $key, $_ := .metadata.labels}}
    {{- if eq $key "PREFIX/ready" "PREFIX/gpu-rdma-capable" "PREFIX/node-uid"}}{{$found = true}}{{end}}
  {{- end}}
  {{- range $key, $_ := .metadata.annotations}}
    {{- if eq $key "PREFIX/boot-id" "PREFIX/old-heartbeat"}}{{$found = true}}{{end}}
  {{- end}}
  {{- range .spec.taints}}
    {{- if and (eq .key "PREFIX/not-ready") (eq .effect "NoSchedule")}}{{$found = true}}{{end}}
  {{- end}}
  {{- range .status.conditions}}
    {{- if eq .type "GpuRdmaReady"}}{{$found = true}}{{end}}
  {{- end}}
  {{- if $found}}{{.kind}} {{.metadata.name}}: {{template "traces of dmaready remain"}}{{end}}
{{- end -}}
