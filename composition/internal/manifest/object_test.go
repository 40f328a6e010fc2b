package manifest

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/kube"
)

func newObject(t *testing.T, text string) (*Object, error) {
	t.Helper()
	return NewObject(objectsOf(mustParse(t, text))[0])
}

const secretWith = "apiVersion: v1\nkind: Secret\nmetadata: "

// annotated writes $P for the prefix of Segue's annotations.
func annotated(annotations string) string {
	return secretWith + "{name: a, annotations: {" + strings.ReplaceAll(annotations, "$P", "compositions.google.com") + "}}"
}

func TestNewObjectRefuses(t *testing.T) {
	for text, want := range map[string]string{
		"kind: Secret":                                           "needs an apiVersion",
		"{apiVersion: 'v1?x', kind: Secret}":                     "needs an apiVersion",
		"{apiVersion: ../v1, kind: Secret}":                      "needs an apiVersion",
		secretWith + "{generateName: a}":                         "no metadata.name",
		secretWith + "{name: 7}":                                 "metadata.name is 7, which is not a string",
		secretWith + "{name: a/b}":                               `metadata.name "a/b"`,
		secretWith + "{name: a, namespace: ..}":                  `metadata.namespace ".."`,
		secretWith + "{name: a, labels: {b: true}}":              `metadata.labels["b"] is not a string`,
		secretWith + "{name: a}\nstringData: {pin: 1234}":        `Secret a: stringData["pin"] is not a string`,
		annotated("$P/on-delete: Keep"):                          "write keep",
		annotated("$P/on-delete: "):                              "write keep",
		annotated("$P/apply: never"):                             "write once, fill, shared or replace",
		annotated("$P/ignore-fields: kind"):                      "cannot be ignored",
		annotated("$P/ignore-fields: metadata.labels"):           "cannot be ignored",
		annotated("$P/ignore-fields: 'a['"):                      "the annotation " + v1alpha1.AnnotationIgnoreFields,
		annotated(`$P/ignore-fields: 'metadata.labels["$P/a"]'`): "cannot be ignored",
	} {
		if _, err := newObject(t, text); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func TestPolicy(t *testing.T) {
	for annotations, want := range map[string]string{
		"":                                   `"" false [] ""`,
		"$P/apply: once, $P/on-delete: keep": `"once" true [] ""`,
		"helm.sh/resource-policy: ' Keep'":   `"" true [] ""`,
		"helm.sh/resource-policy: delete":    `"" false [] ""`,
		"$P/ready-if: ' true '":              `"" false [] "true"`,
		"$P/ignore-fields: 'stringData.a, metadata.labels.b'": `"" false [data.a metadata.labels.b] ""`,
	} {
		object, err := newObject(t, annotated(annotations))
		if err != nil {
			t.Fatal(err)
		}
		p := object.Policy
		if got := fmt.Sprintf("%q %t %v %q", p.Mode, p.Keep, p.Ignored, p.ReadyIf); got != want {
			t.Errorf("%s: got %s, want %s", annotations, got, want)
		}
		if Kept(kube.NewObject(object.Content)) != p.Keep || Kept(kube.NewObject(object.Bare().Content)) != p.Keep {
			t.Errorf("%s: the live object and its manifest disagree on keeping it", annotations)
		}
	}
}

func TestAMisspeltKeepOnALiveObjectCounts(t *testing.T) {
	for _, text := range []string{
		annotated("$P/on-delete: kep"), annotated("$P/ondelete: keep"), annotated("composition.google.com/on-delete: keep"),
		secretWith + "{name: a, labels: {" + v1alpha1.AnnotationOnDelete + ": keep}}",
	} {
		if !Kept(kube.NewObject(objectsOf(mustParse(t, text))[0])) {
			t.Errorf("%s: it would be deleted", text)
		}
	}
}

func TestOnlyNearMissesOfAPolicyAreRefused(t *testing.T) {
	const prefix = "compositions.google.com/"
	keys := map[string]string{
		"composition.google.com/on-delete": "on-delete", "compositions.googel.com/on-delete": "on-delete", "composition.google.com/onDelete": "on-delete",
		prefix + "ondelete": "on-delete", prefix + "On-Delete": "on-delete", prefix + "aply": "apply", prefix + "readyIf": "ready-if", prefix + "ignore_field": "ignore-fields",
	}
	for _, key := range []string{
		v1alpha1.LabelShard, v1alpha1.LabelStage, v1alpha1.LabelFacadeCRD, v1alpha1.AnnotationOwner, v1alpha1.AnnotationDigest, v1alpha1.AnnotationDepth,
		v1alpha1.AnnotationPaused, v1alpha1.AnnotationRevision, v1alpha1.AnnotationVersion, v1alpha1.AnnotationAllowDowngrade,
		prefix + "app", prefix + "applied", prefix + "ready", "composition.google.com/team", "example.com/on-delete", "sandbox." + prefix + "apply", "apply",
	} {
		keys[key] = ""
	}
	for key, name := range keys {
		for field, hint := range map[string]string{"annotations": "did you mean ", "labels": "did you mean the annotation "} {
			_, err := newObject(t, secretWith+"{name: a, "+field+": {"+key+": keep}}")
			if (err == nil) != (name == "") || err != nil && !strings.Contains(err.Error(), hint+prefix+name+"?") {
				t.Errorf("%s in %s: got %v, want a hint of %q", key, field, err, name)
			}
		}
	}
	if _, err := newObject(t, secretWith+"{name: a, labels: {"+prefix+"on-delete: keep}}"); !strings.Contains(fmt.Sprint(err), "did you mean the annotation") {
		t.Errorf("the right key as a label: got %v", err)
	}
}

func TestContentIsWhatTheServerWouldStore(t *testing.T) {
	const text = secretWith + "{name: a, uid: u, resourceVersion: '1'}\ndata: {a: eA==, b: eA==}\nstringData: {b: z, c: }"
	decoded := objectsOf(mustParse(t, text))
	object, err := NewObject(decoded[0])
	if err != nil {
		t.Fatal(err)
	}
	want := fields{"apiVersion": "v1", "kind": "Secret", "metadata": fields{"name": "a"}, "data": fields{"a": "eA==", "b": "eg==", "c": ""}}
	if diff := cmp.Diff(want, object.Content); diff != "" {
		t.Error(diff)
	}
	if diff := cmp.Diff(objectsOf(mustParse(t, text)), decoded); diff != "" {
		t.Errorf("the document has changed: %s", diff)
	}
}

func TestResolveMapping(t *testing.T) {
	const explicit = v1alpha1.NamespaceModeExplicit
	for name, test := range map[string]struct {
		kind                                      kube.Kind
		mode                                      v1alpha1.NamespaceMode
		written, facadeNamespace, want, explained string
	}{
		"inherited, whatever it says":  {kind: kube.Secrets, written: "other", facadeNamespace: "home", want: "home"},
		"explicit":                     {kind: kube.Secrets, mode: explicit, written: "other", facadeNamespace: "home", want: "other"},
		"explicit, and not written":    {kind: kube.Secrets, mode: explicit, facadeNamespace: "home", want: "home"},
		"cluster-scoped":               {kind: kube.Namespaces, mode: explicit, written: "other", facadeNamespace: "home"},
		"cluster-scoped and inherited": {kind: kube.Namespaces, facadeNamespace: "home", explained: "set the Composition's namespaceMode"},
		"nowhere":                      {kind: kube.Secrets, mode: explicit, explained: "needs a metadata.namespace"},
	} {
		object, err := newObject(t, secretWith+"{name: a, namespace: "+test.written+"}")
		if err != nil {
			t.Fatal(err)
		}
		err = object.ResolveMapping(test.kind, test.mode, test.facadeNamespace)
		if (err == nil) != (test.explained == "") || !strings.Contains(fmt.Sprint(err), test.explained) {
			t.Errorf("%s: got %v, want %q", name, err, test.explained)
		}
		if sent := kube.NewObject(object.Content).GetNamespace(); object.Namespace != test.want || sent != test.want {
			t.Errorf("%s: it is in %q and sent to %q, want %q", name, object.Namespace, sent, test.want)
		}
	}
}

func TestKindsThatOthersNeedGoFirst(t *testing.T) {
	want := []kube.Ref{
		{Kind: "Namespace"}, kube.CRDs.Ref("", ""), {Kind: "ResourceQuota"}, {Kind: "ServiceAccount"}, {Kind: "Secret"}, {Kind: "ConfigMap"},
		{Kind: "PersistentVolumeClaim"}, {Group: rbac, Kind: "Role"}, {Group: rbac, Kind: "RoleBinding"}, {Kind: "Service"},
		{Group: "apps", Kind: "Deployment", Name: "a"}, {Group: "apps", Kind: "Deployment", Name: "b"},
		{Group: "example.com", Kind: "Namespace"}, {Group: admission, Kind: "ValidatingWebhookConfiguration"},
	}
	got := slices.Clone(want)
	slices.Reverse(got)
	if slices.SortFunc(got, Compare); !slices.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}
