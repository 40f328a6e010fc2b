package tests

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"

	"github.com/segue-project/segue/api/v1alpha1"
)

// request is one request of the controller, from the API server's audit log.
type request struct {
	user, verb, resource, namespace, name string
	code                                  int32
	// began is when the server received the request, in microseconds. The log is in the order
	// in which requests end.
	began int64
}

func (r request) String() string {
	return fmt.Sprintf("%s %s %s/%s: %d", r.verb, r.resource, r.namespace, r.name, r.code)
}

// GomegaString keeps a failure's list of requests short.
func (r request) GomegaString() string { return r.String() }

func (r request) writes() bool { return r.verb != "get" && r.verb != "list" }

// mark is a place in the audit log.
type mark int64

// markAudit marks the present end of the audit log. Any spec may call it, but only one on
// the sandbox may read from the mark.
func markAudit() (now mark) {
	GinkgoHelper()
	onSandbox(func() {
		info, err := os.Stat(cluster.AuditLog())
		Expect(err).NotTo(HaveOccurred())
		now = mark(info.Size())
	})
	return now
}

// requests returns the controller's requests since the mark, less its watches and leases.
func (m mark) requests() []request {
	GinkgoHelper()
	file, err := os.Open(cluster.AuditLog())
	Expect(err).NotTo(HaveOccurred())
	defer func() { Expect(file.Close()).To(Succeed()) }()
	_, err = file.Seek(int64(m), io.SeekStart)
	Expect(err).NotTo(HaveOccurred())

	var requests []request
	for lines := bufio.NewReader(file); ; {
		line, err := lines.ReadBytes('\n')
		if err != nil {
			return requests
		}
		var event auditv1.Event
		if !strings.Contains(string(line), controllerUser) || json.Unmarshal(line, &event) != nil || !strings.HasPrefix(event.User.Username, controllerUser) || event.Verb == "watch" {
			continue
		}
		r := request{user: event.User.Username, verb: event.Verb, resource: event.RequestURI, code: event.ResponseStatus.Code, began: event.RequestReceivedTimestamp.UnixMicro()}
		if ref := event.ObjectRef; ref != nil {
			r.resource, r.namespace, r.name = strings.TrimSuffix(ref.Resource+"/"+ref.Subresource, "/"), ref.Namespace, ref.Name
		}
		if r.resource != "leases" {
			requests = append(requests, r)
		}
	}
}

func only(requests []request, match func(request) bool) []request {
	return slices.DeleteFunc(requests, func(r request) bool { return !match(r) })
}

// settle waits until the controller has been idle for longer than its longest delay, and
// returns a mark. An existing cluster has no audit log, so there it watches the
// controller's records.
func settle() mark {
	GinkgoHelper()
	const silence = 1200 * time.Millisecond
	since, records, at := markAudit(), "", time.Now()
	Eventually(func() time.Duration {
		onSandbox(func() {
			if next := markAudit(); len(since.requests()) > 0 {
				since, at = next, time.Now()
			}
		})
		if visiting != nil {
			if next := controllerRecords(); next != records {
				records, at = next, time.Now()
			}
		}
		if time.Since(at) > silence && tearingDown() {
			at = time.Now()
		}
		return time.Since(at)
	}).Should(BeNumerically(">", silence), "the controller never falls silent")
	return since
}

// tearingDown says whether a recent deletion will go on by itself, like one that waits for
// Pods or a Namespace without making requests. An older deletion is one that a spec has
// left stuck.
func tearingDown() bool {
	GinkgoHelper()
	var plans v1alpha1.PlanList
	Expect(kube.List(ctx, &plans)).To(Succeed())
	return slices.ContainsFunc(plans.Items, func(plan v1alpha1.Plan) bool {
		ready := meta.FindStatusCondition(plan.Status.Conditions, v1alpha1.ConditionReady)
		held := ready != nil && ready.Reason == v1alpha1.ReasonDeletionBlocked &&
			!strings.Contains(ready.Message, metav1.FinalizerDeleteDependents) && !strings.Contains(ready.Message, "waiting for it to terminate")
		return plan.DeletionTimestamp != nil && time.Since(plan.DeletionTimestamp.Time) < time.Minute && !held
	})
}
