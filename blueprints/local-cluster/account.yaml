apiVersion: v1
kind: ServiceAccount
metadata:
  name: "{{ account }}"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: "{{ account }}-{{ namespace }}"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: cluster-admin
subjects:
  - kind: ServiceAccount
    name: "{{ account }}"
    namespace: "{{ namespace }}"
---
apiVersion: v1
kind: Secret
type: kubernetes.io/service-account-token
metadata:
  name: "{{ account }}-token"
  annotations:
    kubernetes.io/service-account.name: "{{ account }}"
