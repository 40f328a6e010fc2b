package health

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

const gatewayGroup = "gateway.networking.k8s.io"

// checkGateway judges a GatewayClass, a Gateway or a ListenerSet. Their CRDs default the
// conditions that the kind has to Unknown, so one that is absent is not waited for.
func checkGateway(object *unstructured.Unstructured) Verdict {
	accepted := findCondition(object, "Accepted")
	programmed := findCondition(object, "Programmed")
	switch {
	case accepted.outdated(object), programmed.outdated(object):
		return unobserved(object)
	case refusesSpec(accepted):
		return failed("failed", accepted.detail())
	case accepted != nil && !accepted.is("True"):
		return waiting("waiting for it to be accepted", accepted.detail())
	case programmed != nil && !programmed.is("True"):
		return waiting("waiting for it to be programmed", programmed.detail())
	default:
		return checkConventions(object)
	}
}

// refusesSpec says whether a Gateway API condition blames the object's own spec. The other
// reasons, such as NoMatchingParent, can clear when another object is applied.
func refusesSpec(condition fields) bool {
	reasons := []string{"Invalid", "InvalidKind", "IncompatibleFilters", "Unsupported", "UnsupportedAddress", "UnsupportedValue", "UnsupportedVersion"}
	return condition.is("False") && slices.Contains(reasons, condition.text("reason"))
}

// routeParent identifies what a route attaches to. It leaves out the section and the port,
// so that a report matches whether or not the controller repeats them.
type routeParent struct{ kind, namespace, name string }

func parentOf(route *unstructured.Unstructured, ref fields) routeParent {
	return routeParent{
		kind:      cmp.Or(ref.text("kind"), "Gateway"),
		namespace: cmp.Or(ref.text("namespace"), route.GetNamespace()),
		name:      ref.text("name"),
	}
}

func (p routeParent) String() string { return fmt.Sprintf("%s %s/%s", p.kind, p.namespace, p.name) }

// checkRoute returns the worst verdict of the parents in the route's spec. The status may
// also hold reports of former parents, which do not count.
func checkRoute(route *unstructured.Unstructured) Verdict {
	var verdicts []Verdict
	for _, ref := range specOf(route).list("parentRefs") {
		verdicts = append(verdicts, checkAttachment(route, parentOf(route, ref)))
	}
	return worst(verdicts)
}

// checkAttachment judges a route by what one parent reports on its current generation.
func checkAttachment(route *unstructured.Unstructured, parent routeParent) Verdict {
	var verdicts []Verdict
	hasOutdated := false
	for _, report := range statusOf(route).list("parents") {
		if parentOf(route, report.child("parentRef")) != parent {
			continue
		}
		// A controller that falls back to the last good spec leaves Accepted at that generation.
		partial := report.condition("PartiallyInvalid")
		fellBack := partial.is("True") && !partial.outdated(route)
		if report.condition("Accepted").outdated(route) && !fellBack {
			hasOutdated = true
			continue
		}
		verdicts = append(verdicts, checkParentReport(parent, report))
	}
	switch {
	case len(verdicts) > 0:
		return worst(verdicts)
	case hasOutdated:
		return unobserved(route)
	case parent.kind == "Gateway" || parent.kind == "ListenerSet":
		return waiting(fmt.Sprintf("waiting for %s to accept it%s", parent, noReportRemedy))
	default: // Another parent, such as a Service in a mesh, may never report.
		return Verdict{State: Ready}
	}
}

func checkParentReport(parent routeParent, report fields) Verdict {
	accepted := report.condition("Accepted")
	resolved := report.condition("ResolvedRefs")
	partial := report.condition("PartiallyInvalid")
	switch {
	case refusesSpec(accepted):
		return failed("refused by "+parent.String(), accepted.detail())
	case refusesSpec(resolved):
		return failed("refused by "+parent.String(), resolved.detail())
	case partial.is("True"):
		return failed("refused in part by "+parent.String(), partial.detail())
	case !accepted.is("True"):
		return waiting(fmt.Sprintf("waiting for %s to accept it", parent), accepted.detail())
	case resolved.is("False"):
		return waiting("waiting for its references to resolve", resolved.detail())
	default:
		return Verdict{State: Ready}
	}
}

// worst returns the first verdict that is Failed, or else the first that is Waiting, or else Ready.
func worst(verdicts []Verdict) Verdict {
	for _, state := range []State{Failed, Waiting} {
		for _, verdict := range verdicts {
			if verdict.State == state {
				return verdict
			}
		}
	}
	return Verdict{State: Ready}
}
