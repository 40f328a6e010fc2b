package fault

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"

	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"

	"github.com/segue-project/segue/api/v1alpha1"
)

const (
	testUser = "sandbox-admin"
	// rootAuthority is the ConfigMap that Kubernetes puts in every namespace.
	rootAuthority = "kube-root-ca.crt"
)

// checkAudit covers what the history cannot show: the controller's writes to all
// other kinds and namespaces, and who wrote the children.
func (w *world) checkAudit(changes []change) error {
	everListed := map[key]bool{}
	for _, c := range changes {
		if c.key.resource == plans {
			_, listed := c.inventory()
			for k := range listed {
				everListed[k] = true
			}
		}
	}
	events, err := w.auditedWrites()
	errs := []error{err}
	for _, event := range events {
		ref, user := event.ObjectRef, event.User.Username
		k := key{name: ref.Name}
		if i := slices.IndexFunc(resources, func(r resource) bool { return r.Group == ref.APIGroup && r.Resource == ref.Resource }); i >= 0 {
			k.resource = resources[i]
		}
		switch {
		case user != w.controllerUser():
			if user != testUser && k.resource.holdsChildren() && ref.Name != rootAuthority {
				errs = append(errs, fmt.Errorf("%s writes %s, so the test cannot tell what the controller did", user, k))
			}
		case ref.Namespace == w.namespace && everListed[k], w.isBookkeeping(event, k):
			w.tally.add("audited writes")
		default:
			errs = append(errs, violation{inventoried, fmt.Sprintf("the audit log has %s %s, which is in no inventory", event.Verb, event.RequestURI)})
		}
	}
	return errors.Join(errs...)
}

// isBookkeeping says whether a write is to Segue's own records, or to the status
// or finalizers of what it serves.
func (w *world) isBookkeeping(event auditv1.Event, k key) bool {
	ref := event.ObjectRef
	switch {
	case ref.Resource == "events", ref.Resource == leases.Resource && ref.Namespace == w.namespace:
		return true
	case ref.Namespace != w.namespace && !strings.HasPrefix(ref.Name, w.namespace+"-"):
		return false
	case k.resource.holdsFacades(), k.resource == compositions:
		return event.Verb == "patch" || event.Verb == "update"
	}
	return ref.APIGroup == v1alpha1.GroupVersion.Group
}

// auditedWrites returns the successful writes of the seed's controller, and those
// of anyone in its namespace. It copies all their requests to the seed's logs.
func (w *world) auditedWrites() ([]auditv1.Event, error) {
	file, err := os.Open(w.cluster.AuditLog())
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	if _, err := file.Seek(w.auditFrom, io.SeekStart); err != nil {
		return nil, err
	}
	var writes []auditv1.Event
	var kept []byte
	for lines := bufio.NewReader(file); ; {
		line, err := lines.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			return writes, os.WriteFile(filepath.Join(w.dir, "audit.jsonl"), kept, 0o600)
		} else if err != nil {
			return nil, err
		}
		// The first line may be the tail of another seed's. The user's name ends in the namespace's.
		if !bytes.HasPrefix(line, []byte(`{"kind":"Event"`)) || !bytes.Contains(line, []byte(w.namespace+`"`)) {
			continue
		}
		var event auditv1.Event
		if err := json.Unmarshal(line, &event); err != nil {
			return nil, fmt.Errorf("reading the audit log: %w", err)
		}
		kept = append(kept, line...)
		reads := slices.Contains([]string{"get", "list", "watch"}, event.Verb)
		if !reads && event.ObjectRef != nil && event.ResponseStatus != nil && event.ResponseStatus.Code < http.StatusMultipleChoices {
			writes = append(writes, event)
		}
	}
}
