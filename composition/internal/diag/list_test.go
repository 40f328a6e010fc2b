package diag

import (
	"testing"

	. "github.com/onsi/gomega"
)

func TestList(t *testing.T) {
	g := NewWithT(t)
	early := Diagnostic{Severity: Warning, Position: Position{File: "a", Line: 2}, Message: "z"}
	late := Diagnostic{Position: Position{File: "a", Line: 10}, Facade: "App web", Stage: "db", Message: "z"}
	otherStage := late
	otherStage.Stage = "net"

	g.Expect(late.Error()).To(Equal(`App web: stage "db": z`))
	g.Expect(List{otherStage, late, early, late}.Sorted()).To(Equal(List{early, late, otherStage}))
	g.Expect(List{early, late}.Errors()).To(Equal(List{late}))
	g.Expect(List{early, late}.Failed()).To(BeTrue())
	g.Expect(List{early}.Failed()).To(BeFalse())
}
