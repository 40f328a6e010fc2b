package tests

import (
	"bufio"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"reflect"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gexec"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/segue-project/segue/internal/fieldpath"
)

// diffUser is who segue diff is in the audit log.
const diffUser = "segue-diff"

// diffRun is one run of segue diff.
type diffRun struct {
	code           int
	stdout, stderr string
	// since is where the run starts in the audit log.
	since mark
}

// diffAs runs segue diff. On the sandbox it also checks that the command makes only reads
// and dry runs.
func (s *scenario) diffAs(group, text string, flags ...string) diffRun {
	GinkgoHelper()
	kubeconfig, err := cluster.KubeconfigFor(diffUser, group)
	Expect(err).NotTo(HaveOccurred())
	since := markAudit()
	command := exec.CommandContext(ctx, binary, append([]string{"diff", "--kubeconfig", kubeconfig, "-n", s.namespace, "-f", "-"}, flags...)...)
	command.Stdin = strings.NewReader(s.expand(text))
	session, err := gexec.Start(command, GinkgoWriter, GinkgoWriter)
	Expect(err).NotTo(HaveOccurred())
	Eventually(session).Should(gexec.Exit())
	run := diffRun{code: session.ExitCode(), stdout: string(session.Out.Contents()), stderr: string(session.Err.Contents()), since: since}
	onSandbox(func() { run.requests() })
	return run
}

// requests lists those about objects since the run began, as "verb resource name".
// It fails on a write.
func (r diffRun) requests() (requests []string) {
	GinkgoHelper()
	file, err := os.Open(cluster.AuditLog())
	Expect(err).NotTo(HaveOccurred())
	defer func() { Expect(file.Close()).To(Succeed()) }()
	_, err = file.Seek(int64(r.since), io.SeekStart)
	Expect(err).NotTo(HaveOccurred())
	for lines := bufio.NewReader(file); ; {
		line, err := lines.ReadBytes('\n')
		if err != nil {
			return requests
		}
		var event auditv1.Event
		if json.Unmarshal(line, &event) != nil || event.User.Username != diffUser || event.ObjectRef == nil {
			continue
		}
		if event.Verb != "get" && event.Verb != "list" {
			Expect(event.Verb).To(BeElementOf("patch", "create"))
			Expect(event.RequestURI).To(ContainSubstring("dryRun=All"))
		}
		requests = append(requests, strings.TrimSpace(event.Verb+" "+event.ObjectRef.Resource+" "+event.ObjectRef.Name))
	}
}

func (s *scenario) diff(text string, flags ...string) diffRun {
	GinkgoHelper()
	return s.diffAs("system:masters", text, flags...)
}

// diffComposition writes the Composition that submit would apply.
func diffComposition(spec string) string {
	if !strings.Contains(spec, "\nschema:") {
		spec += "\nschema: {kind: $KIND}"
	}
	return "apiVersion: " + segueAPI + "\nkind: Composition\nmetadata: {name: $PLURAL}\nspec:\n" + indent(spec, 2) + "\n"
}

func diffFacade(name, spec string) string {
	return "---\n{apiVersion: " + facadeAPI + ", kind: $KIND, metadata: {name: " + name + "}, spec: " + spec + "}\n"
}

// diffReport is the output of -o json.
type diffReport struct {
	Summary string
	Facades []struct {
		Kind, Namespace, Name, Revision, Held string
		Changes                               []diffChange
		Unknown                               []struct{ Stage, Message string }
	}
	Groups []struct{ Summary string }
}

type diffChange struct {
	Kind, Namespace, Name, Action, Diff string
	Uncertain                           bool
	Fields                              []string
}

func (s *scenario) diffJSON(text string) (report diffReport) {
	GinkgoHelper()
	Expect(json.Unmarshal([]byte(s.diff(text, "-o", "json").stdout), &report)).To(Succeed())
	return report
}

// actions lists the changes as "[may ]action Kind name".
func (r diffReport) actions() (lines []string) {
	for _, facade := range r.Facades {
		for _, c := range facade.Changes {
			lines = append(lines, map[bool]string{true: "may "}[c.Uncertain]+c.Action+" "+c.Kind+" "+c.Name)
		}
	}
	return lines
}

// diffWorld holds the objects that a spec may make, by "Kind name".
type diffWorld map[string]*unstructured.Unstructured

func (s *scenario) diffWorld(more ...string) diffWorld {
	GinkgoHelper()
	world := diffWorld{}
	for _, kind := range append(more, "v1 ConfigMap", "v1 Secret", "v1 Service", "v1 Namespace", "v1 ResourceQuota", "apps/v1 Deployment",
		"batch/v1 Job", "policy/v1 PodDisruptionBudget", "rbac.authorization.k8s.io/v1 RoleBinding") {
		apiVersion, kind, _ := strings.Cut(s.expand(kind), " ")
		list := &unstructured.UnstructuredList{Object: map[string]any{"apiVersion": apiVersion, "kind": kind + "List"}}
		if err := kube.List(ctx, list); !meta.IsNoMatchError(err) {
			Expect(client.IgnoreNotFound(err)).To(Succeed())
		}
		for _, item := range list.Items {
			// The Namespace that a scenario's facade makes ends in the scenario's own.
			mine := strings.HasSuffix(item.GetNamespace(), s.namespace) || kind == "Namespace" && strings.HasSuffix(item.GetName(), s.namespace)
			if mine && item.GetDeletionTimestamp() == nil && item.GetName() != "kube-root-ca.crt" {
				world[kind+" "+item.GetName()] = &item
			}
		}
	}
	return world
}

// diffContent leaves out what changes with any write.
func diffContent(u *unstructured.Unstructured) map[string]any {
	u = u.DeepCopy()
	kept := map[string]any{}
	for field, entries := range map[string]map[string]string{"labels": u.GetLabels(), "annotations": u.GetAnnotations()} {
		own := map[string]any{}
		for key, value := range entries {
			mark := slices.Contains([]string{"digest", "owner", "applier-stage", "part-of", "revision", "last-applied-configuration"}, key[strings.Index(key, "/")+1:])
			if !mark {
				own[key] = value
			}
		}
		kept[field] = own
	}
	u.Object["metadata"] = kept
	delete(u.Object, "status")
	return u.Object
}

// changesTo lists what has happened since, in the words of diffReport.actions.
func (before diffWorld) changesTo(after diffWorld) (lines []string) {
	owned := func(u *unstructured.Unstructured) bool { return u.GetLabels()["applyset.kubernetes.io/part-of"] != "" }
	for name, now := range after {
		switch old := before[name]; {
		case old == nil:
			lines = append(lines, "create "+name)
		case old.GetUID() != now.GetUID():
			lines = append(lines, "replace "+name)
		case owned(old) && !owned(now):
			lines = append(lines, "release "+name)
		case !owned(old) && owned(now):
			lines = append(lines, "adopt "+name)
		case !reflect.DeepEqual(diffContent(old), diffContent(now)):
			lines = append(lines, "update "+name)
		}
	}
	for name := range before {
		if after[name] == nil {
			lines = append(lines, "delete "+name)
		}
	}
	return lines
}

// diffAndApply runs segue diff on some files, applies them, and checks that exactly the
// predicted objects and fields have changed. It returns the diff's report.
func (s *scenario) diffAndApply(text string, moreKinds ...string) diffReport {
	GinkgoHelper()
	before := s.diffWorld(moreKinds...)
	predicted := s.diffJSON(text)
	Expect(predicted.actions()).NotTo(BeEmpty())
	s.apply(text)
	for _, f := range predicted.Facades {
		if facade := (object{facadeAPI, f.Kind, f.Namespace, f.Name}); f.Held == "" {
			Eventually(facade.field("status.composition.installedRevision")).Should(Equal(f.Revision))
			facade.waitUntilReady()
		}
	}
	settle()
	Eventually(func() []string { return before.changesTo(s.diffWorld(moreKinds...)) }).Should(ConsistOf(predicted.actions()))

	after := s.diffWorld(moreKinds...)
	for _, f := range predicted.Facades {
		for _, c := range f.Changes {
			if name := c.Kind + " " + c.Name; c.Action == "update" || c.Action == "adopt" {
				expectOnlyChangedAt(diffContent(before[name]), diffContent(after[name]), c.Fields)
			}
		}
	}
	again := s.diff(text)
	Expect(again.code).To(BeZero(), again.stdout)
	return predicted
}

func expectOnlyChangedAt(before, after map[string]any, fields []string) {
	GinkgoHelper()
	for _, field := range fields {
		path, err := fieldpath.Parse(field)
		Expect(err).NotTo(HaveOccurred())
		old, _ := path.Get(before)
		now, _ := path.Get(after)
		Expect(reflect.DeepEqual(old, now)).To(BeFalse(), "%s has not changed", field)
		if now == nil {
			before, _ = path.Without(before)
		} else {
			before, _ = path.With(before, now)
		}
	}
	Expect(before).To(Equal(after))
}
