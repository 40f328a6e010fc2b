package diff

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/segue-project/segue/composition/internal/apply"
	"github.com/segue-project/segue/composition/internal/cli/diff/report"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/manifest"
)

// variation is what a probe does to the values that are still to come. What it then
// renders otherwise depends on them.
type variation int

const (
	asGuessed variation = iota
	// altered gives each value another of its form.
	altered
	// emptied leaves statuses without fields, for templates that test for one.
	emptied
)

// allocated names the fields that the server chooses for a new Service.
var allocated = []string{"clusterIP", "clusterIPs", "nodePort", "healthCheckNodePort"}

// of returns an object as the pass is to see it.
func (v variation) of(e *effect) *kube.Object {
	if v == asGuessed || e.live == nil || !e.changed && !e.fresh && !e.moving {
		return e.live
	}
	content := runtime.DeepCopyJSON(e.live.Object)
	metadata, _ := content["metadata"].(map[string]any)
	metadata["resourceVersion"] = "1" + e.live.GetResourceVersion()
	if e.moving && v == emptied {
		content["status"] = map[string]any{}
	} else if e.moving {
		content["status"] = alter(content["status"])
	}
	if !e.fresh {
		return kube.NewObject(content)
	}
	metadata["creationTimestamp"] = "2001-02-03T04:05:06Z"
	var given map[string]any
	if e.object != nil {
		given = e.object.Content
	}
	uid, service := string(e.live.GetUID()), e.live.GetAPIVersion() == "v1" && e.live.GetKind() == "Service"
	var walk func(value, given any, key string) any
	walk = func(value, given any, key string) any {
		if value == uid || service && given == nil && slices.Contains(allocated, key) && !strings.Contains(fmt.Sprint(value), "None") {
			return alter(value)
		}
		switch value := value.(type) {
		case map[string]any:
			fields, _ := given.(map[string]any)
			for key := range value {
				value[key] = walk(value[key], fields[key], key)
			}
		case []any:
			items, _ := given.([]any)
			for i := range value {
				var item any
				if i < len(items) {
					item = items[i]
				}
				value[i] = walk(value[i], item, "")
			}
		}
		return value
	}
	walk(content, given, "")
	return kube.NewObject(content)
}

// alter changes a value in place where it can, and keeps its type and form.
func alter(value any) any {
	switch value := value.(type) {
	case string:
		return strings.Map(func(r rune) rune {
			switch {
			case r >= '0' && r <= '9':
				return r ^ 1
			case r >= 'a' && r <= 'z':
				return 'a' + ((r - 'a') ^ 1)
			case r >= 'A' && r <= 'Z':
				return 'A' + ((r - 'A') ^ 1)
			}
			return r
		}, value)
	case bool:
		return !value
	case int64:
		return value + 1
	case float64:
		return value + 1
	case map[string]any:
		for key := range value {
			value[key] = alter(value[key])
		}
	case []any:
		for i := range value {
			value[i] = alter(value[i])
		}
	}
	return value
}

// probe repeats the pass. It sends no dry run: its objects follow the guide's.
func (p *pass) probe(ctx context.Context, vary variation) (*pass, error) {
	probe := p.newPass(p.pending)
	probe.guide, probe.vary, probe.foreign, probe.direct = p, vary, p.foreign, p.direct
	return probe, probe.run(ctx)
}

// echo is Apply in a probe.
func (p *pass) echo(stage *stageRun) []apply.Result {
	results := make([]apply.Result, len(stage.objects))
	for i, object := range stage.objects {
		e := effect{live: justCreated(object.Content), object: object, changed: true, fresh: true}
		if guide := p.guide.effects[object.Ref]; guide != nil && guide.live != nil {
			if e = *guide; varies(guide, object) {
				e.live = kube.NewObject(kube.Merge(kube.Merge(guide.live.Object, absent(guide.object.Content, object.Content)), object.Content))
				e.changed, e.moving = true, e.live.Object["status"] != nil
			}
		}
		e.stage = stage
		p.effects[object.Ref] = &e
		results[i] = apply.Result{Live: p.vary.of(&e), Action: apply.Unchanged}
	}
	return results
}

// varies says whether another manifest would make another object of a child.
func varies(e *effect, other *manifest.Object) bool {
	left := !e.fresh && (e.object.Policy.Mode == manifest.Once || e.object.Policy.Mode == manifest.Shared)
	return !left && !reflect.DeepEqual(e.object.Content, other.Content)
}

// blur returns an object with report.Unknown wherever two of its manifests differ.
func blur(shown, guess, other any) any {
	if reflect.DeepEqual(guess, other) {
		return shown
	}
	switch guess := guess.(type) {
	case map[string]any:
		fields, isMap := shown.(map[string]any)
		others, otherIsMap := other.(map[string]any)
		if !isMap || !otherIsMap {
			break
		}
		fields = maps.Clone(fields)
		for _, key := range slices.AppendSeq(slices.Collect(maps.Keys(guess)), maps.Keys(others)) {
			if blurred := blur(fields[key], guess[key], others[key]); blurred != nil {
				fields[key] = blurred
			}
		}
		return fields
	case []any:
		items, _ := shown.([]any)
		others, _ := other.([]any)
		if len(others) != len(guess) {
			break
		}
		items = slices.Clone(items)
		for i := range guess {
			if at := report.Counterpart(guess, i, items); at >= 0 {
				items[at] = blur(items[at], guess[i], others[i])
			}
		}
		return items
	}
	return report.Unknown
}

// known returns an object with the values of before wherever it is blurred.
func known(blurred, before any) any {
	switch blurred := blurred.(type) {
	case map[string]any:
		old, _ := before.(map[string]any)
		fields := make(map[string]any, len(blurred))
		for key, value := range blurred {
			if value = known(value, old[key]); value != nil {
				fields[key] = value
			}
		}
		return fields
	case []any:
		old, _ := before.([]any)
		items := slices.Clone(blurred)
		for i := range min(len(items), len(old)) {
			items[i] = known(items[i], old[i])
		}
		return items
	case string:
		if blurred == report.Unknown {
			return before
		}
	}
	return blurred
}
