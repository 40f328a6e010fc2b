package kro

import (
	"context"
	"slices"

	"github.com/segue-project/segue/composition/internal/cli/files"
	"github.com/segue-project/segue/composition/internal/cli/offline"
	"github.com/segue-project/segue/internal/fieldpath"
)

// check compiles the text of the Composition as the controller would. It reports each problem
// at the part of the definition that the faulty line has come from.
func (d *definition) check(ctx context.Context, text string) {
	documents, err := files.Parse("the Composition", []byte(text))
	if err != nil {
		d.fail(at("spec"), "the result cannot be read again: %v; please report it", err)
		return
	}
	project, problems := offline.Load(documents)
	problems = append(problems, project.Compile(ctx)...)
	if len(problems) == 0 {
		return
	}
	origins := d.origins(documents[0].Source)
	for _, problem := range problems {
		nearest := origin{path: at("spec")}
		for _, o := range origins {
			if o.line <= problem.Position.Line && o.line > nearest.line {
				nearest = o
			}
		}
		d.report(problem.Severity, nearest.path, "in the Composition, "+problem.Error())
	}
}

// origin says which part of the definition starts at a line of the Composition.
type origin struct {
	line int
	path fieldpath.Path
}

// origins lists the parts of the definition, each before those inside it.
func (d *definition) origins(composition files.Source) []origin {
	spec, declared := composition.Field("spec"), at("spec", "schema")
	origins := slices.Concat(
		d.originsBelow(composition.Field("metadata"), at("metadata")),
		d.originsBelow(spec.Field("schema"), declared),
		d.originsBelow(spec.Field("outputs"), declared.Key("status")),
		[]origin{{spec.Field("readiness").Place().Line, at("spec", "resources")}},
	)
	for i, r := range d.resources {
		stage := spec.Field("expanders").Item(i)
		entry := stage.Field("template").Inner().Field("resources").Item(0)
		origins = append(origins, origin{stage.Place().Line, r.path})
		if len(r.IncludeWhen) > 0 {
			origins = append(origins, origin{stage.Field("when").Place().Line, r.path.Key("includeWhen")})
		}
		if r.isExternal() {
			origins = append(origins, origin{stage.Field("template").Place().Line, r.path.Key("externalRef")})
			continue
		}
		if r.loop != nil {
			origins = append(origins, origin{entry.Field("forEach").Place().Line, r.path.Key("forEach")})
		}
		origins = append(origins, d.originsBelow(entry.Field("definition"), r.path.Key("template"))...)
	}
	return origins
}

// originsBelow pairs a part of the Composition with the part of the definition that it is a copy of.
func (d *definition) originsBelow(copied files.Source, path fieldpath.Path) []origin {
	origins := []origin{{copied.Place().Line, path}}
	switch value := d.value(path).(type) {
	case nil:
		return nil
	case map[string]any:
		for key := range value {
			origins = append(origins, d.originsBelow(copied.Field(key), path.Key(key))...)
		}
	case []any:
		for i := range value {
			origins = append(origins, d.originsBelow(copied.Item(i), path.Index(i))...)
		}
	}
	return origins
}
