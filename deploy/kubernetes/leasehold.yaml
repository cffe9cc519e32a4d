# Three replicas on an existing etcd. Before `kubectl apply -f leasehold.yaml`:
#
# 1. Build deploy/docker/Dockerfile, push it, and name that image in both containers.
# 2. Name your etcd in both --endpoints.
# 3. Put the hash from `leasehold token` in the config. No token matches the zeros that are there.
# 4. Create three secrets, each with tls.crt and tls.key:
#      leasehold-tls            the API's certificate, for the name of the Service
#      leasehold-etcd-runtime   a client certificate for etcd's runtime role, and etcd's ca.crt
#      leasehold-etcd-operator  the same for its operator role
# 5. As etcd's root, run `leasehold roles --pools default`, and grant each role to the etcd user whose
#    name is the common name of its certificate. The replicas never get the operator's, so they cannot
#    unfreeze a pool or change the config.
#
# On a first install the replicas exit, and are restarted, until the Job has stored the config. To
# change the config, edit it here and apply this file again once the last Job is gone. Replicas need
# no restart. Before you add a pool, run `leasehold roles --pools` again with all of them.
apiVersion: v1
kind: ConfigMap
metadata:
  name: leasehold-config
data:
  leasehold.yaml: |
    pools:
      - {name: default, slots: 2, reopen: release}
    identities:
      - name: ci
        token_sha256: "0000000000000000000000000000000000000000000000000000000000000000"
        grants: [acquire, read]
---
apiVersion: batch/v1
kind: Job
metadata:
  name: leasehold-apply
spec:
  ttlSecondsAfterFinished: 60
  template:
    metadata:
      labels: {app.kubernetes.io/name: leasehold, app.kubernetes.io/component: apply}
    spec:
      restartPolicy: OnFailure
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: apply
          image: leasehold:v0.1.0
          args:
            - apply
            - -f=/etc/leasehold/config/leasehold.yaml
            - --endpoints=https://etcd-0.etcd:2379,https://etcd-1.etcd:2379,https://etcd-2.etcd:2379
            - --cacert=/etc/leasehold/etcd/ca.crt
            - --cert=/etc/leasehold/etcd/tls.crt
            - --key=/etc/leasehold/etcd/tls.key
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/leasehold/config, readOnly: true}
            - {name: etcd, mountPath: /etc/leasehold/etcd, readOnly: true}
      volumes:
        - name: config
          configMap: {name: leasehold-config}
        - name: etcd
          secret: {secretName: leasehold-etcd-operator, defaultMode: 288} # 0440
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: leasehold
spec:
  replicas: 3
  selector:
    matchLabels: {app.kubernetes.io/name: leasehold, app.kubernetes.io/component: replica}
  template:
    metadata:
      labels: {app.kubernetes.io/name: leasehold, app.kubernetes.io/component: replica}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: leasehold, app.kubernetes.io/component: replica}
      containers:
        - name: leasehold
          image: leasehold:v0.1.0
          args:
            - serve
            - --listen=0.0.0.0:7480
            - --tls-cert=/etc/leasehold/tls/tls.crt
            - --tls-key=/etc/leasehold/tls/tls.key
            - --endpoints=https://etcd-0.etcd:2379,https://etcd-1.etcd:2379,https://etcd-2.etcd:2379
            - --cacert=/etc/leasehold/etcd/ca.crt
            - --cert=/etc/leasehold/etcd/tls.crt
            - --key=/etc/leasehold/etcd/tls.key
          ports:
            - {name: https, containerPort: 7480}
          startupProbe:
            httpGet: {path: /livez, port: https, scheme: HTTPS}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /livez, port: https, scheme: HTTPS}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: https, scheme: HTTPS}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests: {cpu: 250m, memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tls, mountPath: /etc/leasehold/tls, readOnly: true}
            - {name: etcd, mountPath: /etc/leasehold/etcd, readOnly: true}
      volumes:
        - name: tls
          secret: {secretName: leasehold-tls, defaultMode: 288}
        - name: etcd
          secret: {secretName: leasehold-etcd-runtime, defaultMode: 288}
---
apiVersion: v1
kind: Service
metadata:
  name: leasehold
spec:
  selector: {app.kubernetes.io/name: leasehold, app.kubernetes.io/component: replica}
  ports:
    - {name: https, port: 7480, targetPort: https}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: leasehold
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: leasehold, app.kubernetes.io/component: replica}
