package controller

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"

	"github.com/segue-project/segue/composition/internal/kube"
)

func TestTheStartGivesEachKindItsOwnTime(t *testing.T) {
	for name, test := range map[string]struct {
		failsFor time.Duration
		want     OmegaMatcher
	}{
		"every list fails for a while": {10 * time.Second, Succeed()},
		"a list keeps failing":         {time.Hour, MatchError(HavePrefix("cannot list compositions.composition.google.com: refused; check the kubeconfig"))},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				firstTry := map[kube.Kind]time.Time{}
				err := requireCRDs(t.Context(), func(_ context.Context, kind kube.Kind) error {
					if firstTry[kind].IsZero() {
						firstTry[kind] = time.Now()
					}
					if time.Since(firstTry[kind]) < test.failsFor {
						return errors.New("refused")
					}
					return nil
				})
				NewWithT(t).Expect(err).To(test.want)
			})
		})
	}
}
