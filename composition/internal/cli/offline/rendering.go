package offline

import (
	"bytes"
	"fmt"

	"sigs.k8s.io/yaml"

	"github.com/segue-project/segue/composition/internal/kube"
)

// Rendering is what one facade expands to.
type Rendering struct {
	// Facade has its defaults.
	Facade *kube.Object
	// Stages holds the stages that were reached, in order.
	Stages []*Stage
	// Complete says that every stage has rendered, and that no output has failed to evaluate.
	Complete bool
	// Outputs holds the outputs that have a value.
	Outputs map[string]any
	// Unready says of each observed object that is not healthy, here or in a nested
	// facade, what the controller would wait for.
	Unready []string
}

// Stage is what one stage has rendered.
type Stage struct {
	Name string
	// Objects is in the order of applying, and has none of Segue's ownership metadata.
	Objects []map[string]any
	// Values is what the stage fetched.
	Values map[string]any
	// Nested holds the renderings of those objects that are facades.
	Nested []*Rendering
}

// visit goes through the stages, each followed by those of its nested facades.
func (r *Rendering) visit(do func(*Rendering, *Stage)) {
	for _, stage := range r.Stages {
		do(r, stage)
		for _, nested := range stage.Nested {
			nested.visit(do)
		}
	}
}

// Objects returns all objects, those of nested facades too. It is never nil.
func (r *Rendering) Objects() []map[string]any {
	objects := []map[string]any{}
	r.visit(func(_ *Rendering, stage *Stage) { objects = append(objects, stage.Objects...) })
	return objects
}

// YAML returns Objects as documents, each with a comment that names its stage.
func (r *Rendering) YAML() []byte {
	var text bytes.Buffer
	r.visit(func(of *Rendering, stage *Stage) {
		for _, object := range stage.Objects {
			encoded, _ := yaml.Marshal(object) // decoded JSON always encodes
			fmt.Fprintf(&text, "---\n# %s, stage %s\n%s", of.Facade.Ref(), stage.Name, encoded)
		}
	})
	return text.Bytes()
}
