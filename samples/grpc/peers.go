package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/segue-project/segue/expanders"
)

// maxMembers bounds the work, since whoever writes a facade chooses the number.
const maxMembers = 99

type peersExpander struct{}

// peers is a stage's template, compiled.
type peers struct {
	// Port is where each member listens.
	Port uint16 `json:"port"`
}

// Compile runs once for a template. Its errors show on the Composition.
func (peersExpander) Compile(_ context.Context, config expanders.Config) (expanders.Program, error) {
	var program peers
	if err := yaml.UnmarshalStrict([]byte(config.Template), &program); err != nil {
		return nil, fmt.Errorf("reading the template: %w", err)
	}
	if program.Port == 0 {
		return nil, errors.New("the template has no port: write one, as in port: 7000")
	}
	return program, nil
}

// Evaluate runs for each facade, many times. Its errors show on the facade.
func (p peers) Evaluate(_ context.Context, input expanders.Input) (expanders.Result, error) {
	facade := unstructured.Unstructured{Object: input.Facade}
	members, _, err := unstructured.NestedInt64(input.Facade, "spec", "members")
	if err != nil || members < 1 || members > maxMembers || members%2 == 0 {
		return expanders.Result{}, fmt.Errorf("spec.members must be an odd number from 1 to %d, so that no vote is tied", maxMembers)
	}
	addresses := make([]string, members)
	for i := range addresses {
		addresses[i] = fmt.Sprintf("%[1]s-%[2]d.%[1]s.%[3]s.svc:%[4]d", facade.GetName(), i, facade.GetNamespace(), p.Port)
	}
	// Written from values and not as text, so that no input can change its shape.
	manifest, err := yaml.Marshal(map[string]any{
		"apiVersion": "v1",
		"kind":       "ConfigMap",
		"metadata":   map[string]any{"name": facade.GetName() + "-peers"},
		"data":       map[string]any{"peers": strings.Join(addresses, ","), "quorum": fmt.Sprint(members/2 + 1)},
	})
	return expanders.Result{Manifests: manifest}, err
}
