{{- $who := dict "root" . "account" (include "dmaready.name" .) "component" "daemon" }}
{{ include "dmaready.account" $who }}
{{- if eq .Values.publish "node" }}
{{- /* Under any gate the daemon removes the rules that it made under gate: device. */}}
{{- $rules := dict "nodes" "get, patch" "nodes/status" "patch" "devicetaintrules" "list, delete" }}
{{- if eq (include "dmaready.gate" .) "device" }}
{{- $rules = merge (dict "devicetaintrules" "list, create, delete" "resourceslices" "list") $rules }}
{{- end }}
{{- include "dmaready.grant" (merge (dict "rules" $rules) $who) }}
{{- /* Events about a Node live in the default namespace. */}}
{{- include "dmaready.grant" (merge (dict "namespace" "default" "rules" (dict "events" "create")) $who) }}
{{- end }}
