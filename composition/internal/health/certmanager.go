package health

import "k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

// checkCertificate goes by Ready, so a valid certificate stays ready while its renewal
// fails. Why an issuance has failed shows only on the condition Issuing.
func checkCertificate(certificate *unstructured.Unstructured) Verdict {
	verdict := requireReady(certificate)
	issuing := findCondition(certificate, "Issuing")
	if verdict.State == Ready || !issuing.is("False") || issuing.outdated(certificate) {
		return verdict
	}
	switch issuing.text("reason") {
	case "Issued":
		return verdict
	case "Failed":
		return waiting("waiting for cert-manager to try again", issuing.detail())
	default: // The request was denied or invalid, and the reason is its approver's or issuer's.
		return failed("failed", issuing.detail())
	}
}

// checkCertificateRequest fails on any refusal, since a request is tried only once.
func checkCertificateRequest(request *unstructured.Unstructured) Verdict {
	for _, conditionType := range []string{"Denied", "InvalidRequest"} {
		refusal := findCondition(request, conditionType)
		if refusal.is("True") {
			return failed("failed", refusal.detail())
		}
	}
	ready := findCondition(request, "Ready")
	if ready.is("False") && ready.text("reason") == "Failed" {
		return failed("failed", ready.detail())
	}
	return requireReady(request)
}
