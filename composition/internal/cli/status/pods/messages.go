package pods

import (
	"cmp"
	"regexp"
	"slices"
)

// These stand for a message that no pattern recognises.
const (
	seePod      = "kubectl describe pod has the message"
	seeWorkload = "the API server refuses the Pod: kubectl describe has its message"
)

// pattern recognises a message, and says what may be shown of it. Its groups must capture
// only names, numbers, or words that Kubernetes itself composes from those.
type pattern struct {
	message *regexp.Regexp
	// template is what to show, with $1 for the first group.
	template string
}

func when(message, template string) pattern { return pattern{regexp.MustCompile(message), template} }

// explain returns what the first matching pattern shows of a message, or nothing.
func explain(message string, patterns ...[]pattern) string {
	for _, p := range slices.Concat(patterns...) {
		match := p.message.FindStringSubmatchIndex(message)
		if match != nil {
			return string(p.message.ExpandString(nil, p.template, message, match))
		}
	}
	return ""
}

const mountFailed = `^(?:MountVolume\.SetUp failed for volume "[\w.-]+" : )?`

var missingObjects = []pattern{
	when(mountFailed+`configmaps? "([\w.-]+)" not found`, "the ConfigMap $1 does not exist"),
	when(mountFailed+`secrets? "([\w.-]+)" not found`, "the Secret $1 does not exist"),
	when(`^couldn't find key ([\w.-]+) in (ConfigMap|Secret) [\w.-]+/([\w.-]+)`, "the $2 $3 has no key $1"),
	when(mountFailed+`(?:configmap )?references non-existent (?:config|secret) key: ([\w.-]+)`, "a volume needs the key $1, which does not exist"),
}

var volumeErrors = []pattern{
	when(`^Multi-Attach error for volume "([\w.-]+)"`, "the volume $1 is attached to another Node"),
	when(`^\w+\.\w+ failed for volume "([\w.-]+)"`, "the volume $1 cannot be mounted: "+seePod),
}

var startErrors = []pattern{
	when(`^container has runAsNonRoot|^container's runAsUser breaks non-root policy`, "runAsNonRoot is set, and it has no numeric user other than root"),
	when(`executable file not found`, "its command is not in the image"),
}

var pullErrors = []pattern{
	when(`(?i)no match for platform|no matching manifest`, "it is not built for the Node's platform"),
	when(`(?i)toomanyrequests|too many requests`, "the registry limits the rate of pulls"),
	when(`(?i)unauthorized|access denied|forbidden|authorization failed|no basic auth`, "the registry denies access, or has no such repository"),
	when(`(?i)not found|manifest unknown`, "the registry does not have it"),
	when(`x509:`, "the registry's certificate is not trusted"),
	when(`no such host|i/o timeout|connection refused`, "the registry cannot be reached"),
}

var probeErrors = []pattern{
	when(`^\w+ probe failed: HTTP probe failed with statuscode: (\d{3})\b`, "HTTP status $1"),
	when(`connection refused`, "connection refused"),
	when(`deadline exceeded|i/o timeout|timed out`, "timed out"),
}

var evictions = []pattern{
	when(`^The node was low on resource: ([\w-]+)`, "the Node was low on $1"),
	when(`^Pod ephemeral local storage usage exceeds|^Container \S+ exceeded its local ephemeral storage limit|^Usage of EmptyDir volume`, "it used more local storage than its limit"),
}

// refusalPreamble is what controllers and the API server put before the cause of a refusal.
// It names the Pod, which differs between attempts.
var refusalPreamble = regexp.MustCompile(`^(?:\(combined from similar events\): )?` +
	`(?:Error creating: |[Cc]reate (?:Claim \S+ for )?Pod \S+ in StatefulSet \S+ failed error: )?` +
	`(?:failed to create PVC \S+: )?(?:\w+ "[\w.-]*" is forbidden: )?`)

// Each of these is anchored, so that nothing matches inside a webhook's or a policy's own words.
var refusals = []pattern{
	when(`^(?:exceeded quota|failed quota|status unknown for quota): .*`, "$0"),
	when(`^\[?(?:maximum|minimum) [\w./-]+ usage per .*`, "a LimitRange refuses it: $0"),
	when(`^violates PodSecurity "[\w.:-]+"`, "it $0: kubectl describe lists the fields"),
	when(`^error looking up service account [\w.-]+/([\w.-]+): serviceaccount "[\w.-]+" not found`, "the ServiceAccount $1 does not exist"),
	when(`^no PriorityClass with name ([\w.-]+) was found`, "the PriorityClass $1 does not exist"),
	when(`^pod rejected: RuntimeClass "([\w.-]+)" not found`, "the RuntimeClass $1 does not exist"),
	when(`^admission webhook "([\w.-]+)" denied`, "the admission webhook $1 denies it: kubectl describe has its message"),
	when(`^Internal error occurred: failed calling webhook "([\w.-]+)"`, "the admission webhook $1 cannot be called"),
	when(`^ValidatingAdmissionPolicy '([\w.-]+)'`, "the ValidatingAdmissionPolicy $1 denies it: kubectl describe has its message"),
	when(`^Pod "[\w.-]*" is invalid: \[?((?:\w+(?:\[\d+\])?\.?)+)`, "its field $1 is not valid"),
}

// explainRefusal says why the API server has refused to create a Pod.
func explainRefusal(message string) string {
	return cmp.Or(explain(refusalPreamble.ReplaceAllString(message, ""), refusals), seeWorkload)
}
