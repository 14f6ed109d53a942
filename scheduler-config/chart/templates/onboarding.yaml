{{- if .Values.onboarding.enabled }}
{{- if eq .Values.settings.mode "observe" }}
{{- fail "onboarding takes pods' requests away, and in settings.mode=observe nothing checks that they fit: turn onboarding off, or use place" }}
{{- end }}
{{- $scheduler := include "slackwater.schedulerName" . }}
apiVersion: {{ include "slackwater.policyVersion" . }}
kind: MutatingAdmissionPolicy
metadata:
  name: slackwater-onboarding
  labels: {{- include "slackwater.labels" . | nindent 4 }}
spec:
  matchConstraints:
    objectSelector:
      matchLabels: {slackwater/tier: offline}
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
  # A pod that Slackwater would count as online despite its label, or would never be asked about, keeps its requests.
  matchConditions:
    - name: may-be-offline-here
      expression: {{ include "slackwater.namespaceCondition" .Values.settings.tiers.namespaces | quote }}
    - name: not-a-system-pod
      expression: >-
        object.spec.?priority.orValue(0) < 2000000000 &&
        !object.metadata.?ownerReferences.orValue([]).exists(owner, owner.kind == 'DaemonSet')
    - name: ours-to-schedule
      expression: >-
        !has(object.spec.nodeName) && object.spec.schedulerName in ['default-scheduler', '{{ $scheduler }}']
  failurePolicy: Fail
  # Webhooks run after policies, so an injected sidecar is seen only on the second pass.
  reinvocationPolicy: IfNeeded
  variables:
    # A request with no limit is all that is known of that container's size, and it is about to be erased.
    # For such a resource, the pod declares a size instead.
    - name: toDeclare
      expression: >-
        [['memory', 'slackwater/memory'], ['cpu', 'slackwater/millicpu']].filter(names,
          (object.spec.containers + object.spec.?initContainers.orValue([])).exists(c,
            quantity(c.?resources.?requests[?names[0]].orValue('0')).isGreaterThan(quantity('0')) &&
            !names.exists(name, name in c.?resources.?limits.orValue({})))
        ).map(names, names[0])
  mutations:
    # The Priority plugin has already run, so what it derives from the class has to be set here too.
    - patchType: ApplyConfiguration
      applyConfiguration:
        expression: >-
          Object{spec: Object.spec{
            schedulerName: '{{ $scheduler }}',
            priorityClassName: 'slackwater-offline',
            priority: {{ int .Values.offlinePriority }},
            preemptionPolicy: 'Never'
          }}
    {{- range $list := list "containers" "initContainers" }}
    - patchType: ApplyConfiguration
      applyConfiguration:
        expression: >-
          Object{spec: Object.spec{ {{- $list }}: object.spec.?{{ $list }}.orValue([]).map(c,
            Object.spec.{{ $list }}{name: c.name, resources: Object.spec.{{ $list }}.resources{
              requests: {'memory': '0', 'cpu': '0'},
              limits: {
                {{- include "slackwater.declaration" (list "memory" "slackwater/memory" "1.0") | nindent 16 }},
                {{- include "slackwater.declaration" (list "cpu" "slackwater/millicpu" "1000.0") | nindent 16 }}
              }
            }}
          )}}
    {{- end }}
    # Pod-level requests override the containers'.
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          has(object.spec.resources)
            ? ['memory', 'cpu'].filter(name, name in object.spec.resources.?requests.orValue({})).map(name,
                JSONPatch{op: 'replace', path: '/spec/resources/requests/' + name, value: '0'})
            : []
---
apiVersion: {{ include "slackwater.policyVersion" . }}
kind: MutatingAdmissionPolicyBinding
metadata:
  name: slackwater-onboarding
  labels: {{- include "slackwater.labels" . | nindent 4 }}
spec:
  policyName: slackwater-onboarding
{{- end }}
