# Trains with 16 ranks on the GPUs of the release `tensord`, from a pod that has none.
# The release needs daemons=2, gpus=8 and collectives=true.
apiVersion: batch/v1
kind: Job
metadata:
  name: train
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      enableServiceLinks: false
      containers:
        - name: train
          # Your own image, with PyTorch, the tensord client and the script.
          image: trainer
          command: [tensorctl, run, -m, torch.distributed.run, --standalone, --nproc-per-node=16]
          args: [examples/data_parallel.py]
          envFrom:
            - configMapRef: {name: tensord-client}
          env:
            - {name: TENSORD_CA, value: /etc/tensord/tls.crt}
            # A Secret of your own, with one user's token.
            - name: TENSORD_TOKEN
              valueFrom:
                secretKeyRef: {name: trainer, key: token}
          resources:
            requests: {cpu: 16, memory: 16Gi}
          volumeMounts:
            - {name: authority, mountPath: /etc/tensord, readOnly: true}
      volumes:
        - name: authority
          secret:
            secretName: tensord
            items: [{key: tls.crt, path: tls.crt}]
