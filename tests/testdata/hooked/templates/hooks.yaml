{{- if .Release.IsInstall }}
apiVersion: v1
kind: Secret
{{- include "hook" (list "seed" "pre-install" -9 "") }}
stringData: {key: {{ randAlphaNum 16 }}}
{{- end }}
---
apiVersion: v1
kind: ServiceAccount
{{- include "hook" (list "runner" "pre-install,pre-upgrade,post-delete" -5 "before-hook-creation,hook-succeeded") }}
---
apiVersion: v1
kind: Pod
{{- include "hook" (list "check" "post-install,post-upgrade" 1 "hook-succeeded") }}
spec: {restartPolicy: Never, containers: [{name: main, image: "busybox:1.37", command: ["true"]}]}
{{- include "job" (list "setup" "pre-install" 0 "") }}
{{- include "job" (list "migrate" "pre-install,pre-upgrade" 0 "") }}
{{- include "job" (list "announce" "post-upgrade" 10 "hook-succeeded,hook-failed") }}
{{- include "job" (list "backup" "pre-delete" 0 "hook-succeeded") }}
{{- include "job" (list "sweep" "post-delete" 0 "hook-succeeded") }}
{{- include "job" (list "undo" "pre-rollback,post-rollback" 0 "") }}
{{- include "job" (list "smoke" "test" 0 "") }}
