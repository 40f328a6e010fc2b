package cases

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/pmezard/go-difflib/difflib"

	"github.com/segue-project/segue/composition/internal/cli/files"
	"github.com/segue-project/segue/composition/internal/cli/offline"
)

// generated replaces, in a golden file, a value that is new in every render.
const generated = "(generated)"

// maskDifferences hides each value of a rendering that another of the same input does not share.
func maskDifferences(rendering, again *offline.Rendering) {
	mask(list(rendering.Objects()), list(again.Objects()))
}

func mask(value, other any) any {
	switch value := value.(type) {
	case map[string]any:
		fields, _ := other.(map[string]any)
		for key, field := range value {
			value[key] = mask(field, fields[key])
		}
	case []any:
		items, _ := other.([]any)
		for i := range min(len(value), len(items)) {
			value[i] = mask(value[i], items[i])
		}
	default:
		if value != other {
			return generated
		}
	}
	return value
}

func (r *Runner) checkGolden(path, got string, result *Result) error {
	want, err := files.ReadText(path)
	update := r.Update && !r.checkedGolden[path]
	if r.checkedGolden == nil {
		r.checkedGolden = map[string]bool{}
	}
	r.checkedGolden[path] = true
	switch {
	case err == nil && strings.TrimSpace(want) == strings.TrimSpace(got):
		return nil
	case update:
		err = os.MkdirAll(filepath.Dir(path), 0o755)
		if err == nil {
			err = os.WriteFile(path, []byte(got), 0o644)
		}
		if err == nil {
			result.Updated = path
		}
		return err
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("%s does not exist: write it with --update", path)
	case err != nil:
		return err
	}
	diff, _ := difflib.GetUnifiedDiffString(difflib.UnifiedDiff{ // it writes to memory
		A: difflib.SplitLines(strings.TrimSpace(want)), B: difflib.SplitLines(strings.TrimSpace(got)), FromFile: path, ToFile: "rendered", Context: 3,
	})
	remedy := "if the change is wanted, take it with --update"
	if r.Update {
		remedy = "an earlier case has the same golden file, so give this one its own"
	}
	return fmt.Errorf("the objects differ from %s: %s\n%s", path, remedy, strings.TrimSuffix(diff, "\n"))
}
