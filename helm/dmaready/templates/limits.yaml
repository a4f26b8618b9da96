{{- /* The daemon's limits that a JSON schema cannot state. Past one, every pod would exit as it started. */}}
{{- $problems := list }}
{{- $units := dict "" 1 "ms" 0.001 "s" 1 "m" 60 "min" 60 "h" 3600 "d" 86400 }}
{{- range $key, $value := merge (pick .Values.cleanup "staleAfter" "confirmAfter" "grace") .Values.settings }}
{{- if regexMatch "(-interval|-timeout|After|^grace)$" $key }}
{{- $seconds := 0.0 }}
{{- range regexFindAll "[0-9.]+ *[a-z]*" (toJson $value | lower) -1 }}
{{- $seconds = addf $seconds (mulf (regexFind "[0-9.]+" .) (get $units (regexFind "[a-z]+" .))) }}
{{- end }}
{{- $heartbeat := eq $key "heartbeat-interval" }}
{{- if or (lt $seconds 0.001) (gt $seconds (ternary 900.0 31622400.0 $heartbeat)) }}
{{- $problems = append $problems (printf "%s: %v is not a duration from 1ms to %s" $key $value (ternary "15m" "366d" $heartbeat)) }}
{{- end }}
{{- end }}
{{- end }}
{{- /* The schema's own ranges hold only for a number that is not written as text. */}}
{{- $percent := list 0 100 }}
{{- $ranges := dict "rail-rate" (list 1 6400) "storage-floor" (list 0 1000000) "pkey" (list 1 65535) "gid-index" (list 0 255) "traffic-class" (list 0 255) "expected-gpus" (list 0 4096) "expected-nics" (list 0 4096) }}
{{- $sizes := dict "" 1 "k" 1024 "m" 1048576 "g" 1073741824 "t" 1099511627776 "kb" 1e3 "mb" 1e6 "gb" 1e9 "tb" 1e12 }}
{{- range $key, $value := .Values.settings }}
{{- $text := toJson $value | trimAll "\"" | lower }}
{{- $number := regexFind "^[0-9.]+" $text | float64 }}
{{- with ternary $percent (get $ranges $key) (contains "floor-" $key) }}
{{- if and (not (hasPrefix "0x" $text)) (or (lt $number (float64 (first .))) (gt $number (float64 (last .)))) }}
{{- $problems = append $problems (printf "%s: %v is not from %v to %v" $key $value (first .) (last .)) }}
{{- end }}
{{- end }}
{{- if eq $key "write-budget" }}
{{- $bytes := mulf $number (get $sizes (regexFind "[kmgt]b?" $text)) }}
{{- if or (ne $bytes (floor $bytes)) (gt $bytes 9007199254740992.0) }}
{{- $problems = append $problems (printf "%s: %v is not a whole number of bytes up to 8192TiB" $key $value) }}
{{- end }}
{{- end }}
{{- if has $key (list "pair" "leaf" "rail-id") }}
{{- $devices := list }}
{{- range join "," $value | nospace | splitList "," | compact | uniq }}
{{- $devices = append $devices (regexFind "^.*=" . | lower | trimPrefix "0000:") }}
{{- end }}
{{- if ne (len $devices) (len (uniq $devices)) }}
{{- $problems = append $problems (printf "%s: one device is given two values" $key) }}
{{- end }}
{{- end }}
{{- end }}
{{- if and (get (.Values.settings | default dict) "leaf-label") (ne .Values.publish "node") }}
{{- $problems = append $problems "settings.leaf-label needs publish: node" }}
{{- end }}
{{- if and (.Values.fabric).enabled (regexMatch "^(127\\.|::1$)" .Values.listen.address) }}
{{- $problems = append $problems "fabric.enabled: peers cannot reach a listen.address on loopback" }}
{{- end }}
{{- $prefix := print "." .Values.labelPrefix }}
{{- if and (regexMatch "\\.(kubernetes|k8s)\\.io$" $prefix) (not (regexMatch "\\.(feature|profile)\\.node\\.kubernetes\\.io$" $prefix)) }}
{{- $problems = append $problems (printf "labelPrefix: %s is reserved for Kubernetes" .Values.labelPrefix) }}
{{- end }}
{{- if and (ne (include "dmaready.gate" .) "labels") (ne .Values.publish "node") }}
{{- $problems = append $problems (printf "gate: %s needs publish: node" .Values.gate) }}
{{- end }}
{{- if $problems }}{{ fail (join "; " $problems) }}{{ end }}
