{{- define "slackwater.policyVersion" -}}
{{- if .Capabilities.APIVersions.Has "admissionregistration.k8s.io/v1/MutatingAdmissionPolicy" -}}
admissionregistration.k8s.io/v1
{{- else if .Capabilities.APIVersions.Has "admissionregistration.k8s.io/v1beta1/MutatingAdmissionPolicy" -}}
admissionregistration.k8s.io/v1beta1
{{- else -}}
{{ fail "onboarding needs a cluster that serves MutatingAdmissionPolicy: on 1.34, start the API server with --feature-gates=MutatingAdmissionPolicy=true --runtime-config=admissionregistration.k8s.io/v1beta1=true. With `helm template`, add --api-versions admissionregistration.k8s.io/v1beta1/MutatingAdmissionPolicy" }}
{{- end }}
{{- end }}

{{/* The shell patterns of tiers.namespaces as a CEL condition, read as Slackwater reads them. */}}
{{- define "slackwater.namespaceCondition" -}}
{{- $included := list }}
{{- $excluded := list }}
{{- range . }}
{{- $regex := trimPrefix "!" . | replace "*" ".*" | replace "?" "." | replace "[!" "[^" }}
{{- if hasPrefix "!" . }}
{{- $excluded = append $excluded $regex }}
{{- else }}
{{- $included = append $included $regex }}
{{- end }}
{{- end }}
{{- if and $excluded (not $included) }}
{{- $included = list ".*" }}
{{- end -}}
request.namespace.matches('^({{ join "|" $included }})$') && !request.namespace.matches('^({{ join "|" $excluded }})$')
{{- end }}

{{/*
An optional CEL map entry that declares the size of container `c`: its request, or else its limit.
Takes the resource, the name that declares it, and the factor from the one's unit to the other's.
*/}}
{{- define "slackwater.declaration" -}}
{{- $resource := index . 0 }}
{{- $declared := index . 1 }}
{{- $factor := index . 2 -}}
?'{{ $declared }}': [c.?resources.?requests.?{{ $resource }}, c.?resources.?limits.?{{ $resource }}]
  .filter(_, '{{ $resource }}' in variables.toDeclare && !('{{ $declared }}' in c.?resources.?limits.orValue({})))
  .map(amount, int(quantity(amount.orValue('0')).asApproximateFloat() * {{ $factor }} + 0.5))
  .filter(size, size > 0).map(size, string(size))[?0]
{{- end }}
