package gotext

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"
	"text/template"

	"github.com/Masterminds/sprig/v3"
)

var (
	// randomNames lists the functions whose result can differ between calls. The date
	// functions use the clock when their argument is no time, and tpl can call anything.
	randomNames = strings.Fields(`ago date dateInZone date_in_zone durationRound htmlDate htmlDateInZone now
		randAlpha randAlphaNum randAscii randBytes randInt randNumeric shuffle uuidv4 password
		bcrypt htpasswd encryptAES genPrivateKey genCA genCAWithKey genSelfSignedCert genSelfSignedCertWithKey
		genSignedCert genSignedCertWithKey tpl`)
	mergeNames    = strings.Fields(`merge mustMerge mergeOverwrite mustMergeOverwrite`)
	mutatingNames = append([]string{"set", "unset", "tpl"}, mergeNames...)
	// A function that is not listed here gets the reach "walks", which is safe for any
	// function.
	reachNames = map[reach]string{
		copies: `deepCopy mustDeepCopy fromYaml fromYamlArray fromJson mustFromJson fromJsonArray fromToml
			split splitn toStrings sortAlpha chunk mustChunk`,
		arranges: `list tuple dict pick omit pluck keys values concat append push mustAppend mustPush prepend mustPrepend
			rest mustRest initial mustInitial reverse mustReverse compact mustCompact`,
		selects: `default empty coalesce all any ternary get set unset hasKey dig first mustFirst last mustLast
			typeOf typeIs typeIsLike kindOf kindIs eq ne merge mustMerge mergeOverwrite mustMergeOverwrite`,
	}
)

// Random says that two renders of the same input may differ.
func (s *Source) Random() bool { return callsAny(s.Calls, randomNames) }

func callsAny(calls map[string]int, names []string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		_, called := calls[name]
		return called
	})
}

// Names lists, sorted, the library functions of a Guard and text/template's own.
func Names() []string {
	names := slices.AppendSeq(strings.Fields("and call ge gt index le len lt not or"), maps.Keys(library()))
	slices.Sort(names)
	return names
}

var library = sync.OnceValue(func() map[string]function {
	code := sprig.GenericFuncMap()
	for _, name := range []string{"env", "expandenv", "getHostByName", "fail"} {
		delete(code, name)
	}
	for _, name := range mergeNames {
		code[name] = guardMerge(code[name])
	}
	maps.Copy(code, conversions())
	maps.Copy(code, map[string]any{
		"keys": keys, "values": values, "sortAlpha": sortCopy(code["sortAlpha"].(func(any) []string)), "set": set,
		"uniq": uniq, "mustUniq": uniq, "without": without, "mustWithout": without, "has": has, "mustHas": has,
		// These are text/template's own, which would print a value of any size.
		"print": fmt.Sprint, "printf": fmt.Sprintf, "println": fmt.Sprintln, "eq": equal, "ne": notEqual,
		"html": template.HTMLEscaper, "js": template.JSEscaper, "urlquery": template.URLQueryEscaper,
	})
	reaches := map[string]reach{}
	for r, names := range reachNames {
		for name := range strings.FieldsSeq(names) {
			reaches[name] = r
		}
	}
	functions := make(map[string]function, len(code))
	for name, f := range code {
		functions[name] = function{code: reflect.ValueOf(f), reach: reaches[name], estimate: estimatorOf(name)}
	}
	return functions
})
