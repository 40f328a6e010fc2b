package apply

import (
	"fmt"
	"strings"
	"testing"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/manifest"
	"github.com/segue-project/segue/composition/internal/plan"
)

func desiredLogin(policy manifest.Policy) Desired {
	content := map[string]any{"apiVersion": "v1", "kind": login.Kind, "metadata": map[string]any{"name": login.Name}}
	return shop.Desired(&manifest.Object{Ref: login, Kind: kube.Secrets, Policy: policy, Content: content}, "only")
}

func summary(decision Decision) string {
	return fmt.Sprintf("%s, %s, %s", decision.Step, decision.Action, decision.Change)
}

func TestDecide(t *testing.T) {
	const child = "uid label name applied stage"
	none := Decision{Step: StepNone, Action: Unchanged, Change: Unchanged}
	conflict := Decision{Step: StepConflict, Change: Unchanged}
	update := func(action, change Action) Decision {
		return Decision{Step: StepUpdate, Action: action, Change: change}
	}
	for name, test := range map[string]struct {
		mode                           manifest.Mode
		absent, sameManifest, adoption bool
		evidence                       string
		want                           Decision
	}{
		"a new object":                   {absent: true, want: Decision{Step: StepCreate, Action: Created, Change: Created}},
		"a deleted child":                {absent: true, evidence: "uid", want: Decision{Step: StepCreate, Action: Recreated, Change: Recreated}},
		"a child as it was applied":      {sameManifest: true, evidence: child + " fields", want: none},
		"a changed manifest":             {evidence: child + " fields", want: update(Updated, Updated)},
		"an edited field":                {sameManifest: true, evidence: child + " other-fields", want: update(Repaired, Unchanged)},
		"a stripped label":               {sameManifest: true, evidence: "uid name applied fields", want: update(Repaired, Unchanged)},
		"another shard's label":          {sameManifest: true, evidence: child + " fields shard", want: update(Repaired, Unchanged)},
		"no baseline for the fields":     {sameManifest: true, evidence: child, want: update(Updated, Unchanged)},
		"a UID that was never recorded":  {sameManifest: true, evidence: "label name applied fields", want: update(Updated, Unchanged)},
		"a terminating child":            {sameManifest: true, evidence: child + " other-fields deleting", want: none},
		"one whose manifest has changed": {evidence: child + " deleting", want: Decision{Step: StepNone, Action: Unchanged, Change: Updated}},
		"a stranger":                     {want: conflict},
		"a copy of a child's metadata":   {sameManifest: true, evidence: "other-uid label name updated", want: conflict},
		"a stranger, with adoption":      {adoption: true, want: Decision{Step: StepAdopt, Action: Adopted, Change: Adopted}},
		"a controller's, with adoption":  {adoption: true, evidence: "controlled", want: conflict},
		"once, with a changed manifest":  {mode: manifest.Once, evidence: child, want: none},
		"once, without its label":        {mode: manifest.Once, evidence: "uid name", want: Decision{Step: StepPatchMetadata, Action: Updated, Change: Unchanged}},
		"once, terminating":              {mode: manifest.Once, evidence: "uid deleting", want: none},
		"replace":                        {mode: manifest.Replace, evidence: child, want: Decision{Step: StepUpdate, Action: Updated, Change: Updated, MayReplace: true}},
		"replace, terminating":           {mode: manifest.Replace, evidence: child + " deleting", want: Decision{Step: StepNone, Action: Unchanged, Change: Updated}},
		"shared and absent":              {mode: manifest.Shared, absent: true, want: Decision{Step: StepCreate, Action: Created, Change: Created}},
		"shared, and never adopted":      {mode: manifest.Shared, adoption: true, want: none},
	} {
		desired := desiredLogin(manifest.Policy{Mode: test.mode})
		live, entry := having(test.evidence)
		if test.sameManifest {
			annotations := live.GetAnnotations()
			annotations[v1alpha1.AnnotationDigest] = desired.Digest
			live.SetAnnotations(annotations)
		}
		if test.absent {
			live = nil
		}
		var policy Options
		if test.adoption {
			policy.Adoption = v1alpha1.AdoptionIfUnowned
		}
		got := Decide(desired, live, entry, shop, policy)
		if summary(got) != summary(test.want) || got.MayReplace != test.want.MayReplace {
			t.Errorf("%s: got %+v, want %+v", name, got, test.want)
		}
		if (got.Current != nil) != (got.Step == StepNone) || (got.Conflict != nil) != (got.Step == StepConflict) || (got.Metadata != nil) != (got.Step == StepPatchMetadata) {
			t.Errorf("%s: the details do not fit the step: %+v", name, got)
		}
	}
}

func TestDecideOnAJobThatIsGone(t *testing.T) {
	finishedAt := time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)
	for name, test := range map[string]struct {
		condition, fingerprint string
		mode                   manifest.Mode
		after                  time.Duration
		want                   Step
	}{
		"complete":                          {"Complete", "same", manifest.Always, 0, StepNone},
		"complete, with a changed manifest": {"Complete", "other", manifest.Always, 0, StepCreate},
		"the same, but applied once":        {"Complete", "other", manifest.Once, 0, StepNone},
		"failed, and removed by its TTL":    {"Failed", "same", manifest.Always, time.Hour - clockSkew, StepNone},
		"failed, and deleted early":         {"Failed", "same", manifest.Always, time.Hour - clockSkew - 1, StepCreate},
		"not finished":                      {"Suspended", "same", manifest.Always, 0, StepCreate},
	} {
		job := &manifest.Object{
			Ref: kube.Jobs.Ref("team", "migrate"), Fingerprint: test.fingerprint, Policy: manifest.Policy{Mode: test.mode},
			Content: map[string]any{"spec": map[string]any{"ttlSecondsAfterFinished": int64(3600)}},
		}
		status := fmt.Appendf(nil, `{"conditions":[{"type":%q,"status":"True","lastTransitionTime":%q}]}`, test.condition, finishedAt.Format(time.RFC3339))
		entry := plan.Entry{UID: "uid", Finished: &v1alpha1.FinishedJob{Digest: "same", UID: "uid", Status: &apiextensionsv1.JSON{Raw: status}}}
		got := Decide(shop.Desired(job, "only"), nil, entry, shop, Options{Now: finishedAt.Add(test.after)})
		if got.Step != test.want || got.Action == Recreated || got.Step == StepNone && (got.Current.GetUID() != "uid" || got.Current.Object["status"] == nil) {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestDecideRemoval(t *testing.T) {
	guarded := func(replacing bool, approved ...v1alpha1.Change) RemovalPolicy {
		return RemovalPolicy{Approval: v1alpha1.ApprovalAlways, Replacing: replacing, Approved: approved}
	}
	deleteThis := v1alpha1.Change{Action: v1alpha1.ChangeDelete, Digest: "uid"}
	deleteOther := v1alpha1.Change{Action: v1alpha1.ChangeDelete, Digest: "other"}
	replace := v1alpha1.Change{Action: v1alpha1.ChangeReplace}
	protected := Contents{Listed: true, Protected: &ProtectedObject{Ref: login, Why: "is shared"}}
	for name, test := range map[string]struct {
		evidence string
		policy   RemovalPolicy
		contents Contents
		want     RemovalStep
		reason   string
	}{
		"a child":                          {evidence: "uid", want: RemovalDelete},
		"a stranger of its name":           {evidence: "other-uid", want: RemovalGone},
		"a copy of its metadata":           {evidence: "other-uid label name digest updated", want: RemovalGone},
		"a stranger is not released":       {evidence: "other-uid label", policy: RemovalPolicy{Mode: Orphan}, want: RemovalGone},
		"an orphaning delete":              {evidence: "uid deleting", policy: RemovalPolicy{Mode: Orphan}, want: RemovalRelease, reason: "leaves its children"},
		"a release":                        {evidence: "uid", policy: RemovalPolicy{Mode: Release}, want: RemovalRelease, reason: "leaves its children"},
		"a kept child":                     {evidence: "uid keep", policy: guarded(false), want: RemovalRelease, reason: asksToBeKept},
		"a terminating one":                {evidence: "uid keep deleting", policy: guarded(false), want: RemovalWait},
		"a Namespace":                      {evidence: "uid namespace", policy: guarded(false), want: RemovalListContents},
		"an empty one":                     {evidence: "uid namespace", contents: Contents{Listed: true}, want: RemovalDelete},
		"one with protected content":       {evidence: "uid namespace", contents: protected, want: RemovalRelease, reason: "it holds Secret team/login, which is shared"},
		"the facade's own":                 {evidence: "uid namespace deleting", contents: Contents{HoldsFacade: true}, want: RemovalRelease, reason: "the facade itself"},
		"a protected child":                {evidence: "uid protected", want: RemovalProtected, reason: "label"},
		"one that is also kept":            {evidence: "uid protected keep", want: RemovalRelease, reason: asksToBeKept},
		"no data to lose":                  {evidence: "uid configmap", policy: RemovalPolicy{Approval: v1alpha1.ApprovalDataLoss}, want: RemovalDelete},
		"data to lose":                     {evidence: "uid namespace", policy: RemovalPolicy{Approval: v1alpha1.ApprovalDataLoss}, contents: Contents{Listed: true}, want: RemovalNeedsApproval},
		"no Approval":                      {evidence: "uid", policy: guarded(false), want: RemovalNeedsApproval},
		"an Approval":                      {evidence: "uid", policy: guarded(false, deleteThis), want: RemovalDelete},
		"an Approval of another UID":       {evidence: "uid", policy: guarded(false, deleteOther), want: RemovalNeedsApproval},
		"a replacement's, for a prune":     {evidence: "uid", policy: guarded(false, replace), want: RemovalNeedsApproval},
		"a prune's, for a replacement":     {evidence: "uid", policy: guarded(true, deleteThis), want: RemovalNeedsApproval},
		"an approved replacement":          {evidence: "uid", policy: guarded(true, replace), want: RemovalDelete},
		"a facade's deletion needs none":   {evidence: "uid", policy: RemovalPolicy{Mode: Delete, Approval: v1alpha1.ApprovalAlways}, want: RemovalDelete},
		"nor does the policy never to ask": {evidence: "uid", policy: RemovalPolicy{Approval: v1alpha1.ApprovalNever}, want: RemovalDelete},
	} {
		live, entry := having(test.evidence)
		got := DecideRemoval(live, entry, shop, test.policy, test.contents)
		if got.Step != test.want || !strings.Contains(got.Reason, test.reason) || (got.Reason != "") != (got.Step == RemovalRelease || got.Step == RemovalProtected) {
			t.Errorf("%s: got %+v, want %s", name, got, test.want)
		}
	}
	got := DecideRemoval(nil, plan.Entry{UID: "uid"}, shop, RemovalPolicy{}, Contents{})
	if got.Step != RemovalGone {
		t.Errorf("an absent object: got %+v", got)
	}
}
