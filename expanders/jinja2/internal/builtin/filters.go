package builtin

import "github.com/segue-project/segue/expanders/jinja2/internal/value"

func filterTable() table {
	return tableOf(map[string]Function{
		"attr":      define(attrFilter, "name", required),
		"default d": define(defaultFilter, "default_value", "", "boolean", false),

		"abs":            define(abs),
		"filesizeformat": define(fileSize, "binary", false),
		"float":          define(toFloat, "default", 0.0),
		"int":            define(toInt, "default", int64(0), "base", int64(10)),
		"round":          define(round, "precision", int64(0), "method", "common"),

		"capitalize": define(mapText(capitalize)),
		"center":     define(centerFilter, "width", int64(80)),
		"format":     variadic(formatFilter),
		"indent":     define(indent, "width", int64(4), "first", false, "blank", false),
		"lower":      define(mapText(lower)),
		"pprint":     define(prettyPrint),
		"replace":    define(replaceFilter, "old", required, "new", required, "count", nil),
		"string":     define(toString),
		"title":      define(titleFilter),
		"trim":       define(strip(true, true), "chars", nil),
		"truncate":   define(truncate, "length", int64(255), "killwords", false, "end", "...", "leeway", nil),
		"upper":      define(mapText(upper)),
		"wordcount":  define(wordCount),
		"wordwrap": define(wordWrap,
			"width", int64(79), "break_long_words", true, "wrapstring", nil, "break_on_hyphens", true),

		"batch":        define(batch, "linecount", required, "fill_with", nil),
		"dictsort":     define(dictSort, "case_sensitive", false, "by", "key", "reverse", false),
		"first":        define(first),
		"groupby":      define(groupBy, "attribute", required, "default", nil, "case_sensitive", false),
		"items":        define(itemsFilter),
		"join":         define(joinFilter, "d", "", "attribute", nil),
		"last":         define(last),
		"length count": define(length),
		"list":         define(toList),
		"map":          variadic(mapFilter),
		"max":          define(extreme(">"), "case_sensitive", false, "attribute", nil),
		"min":          define(extreme("<"), "case_sensitive", false, "attribute", nil),
		"random":       define(random),
		"reject":       variadic(selection{}.run),
		"rejectattr":   variadic(selection{byAttribute: true}.run),
		"reverse":      define(reverse),
		"select":       variadic(selection{keep: true}.run),
		"selectattr":   variadic(selection{keep: true, byAttribute: true}.run),
		"slice":        define(sliceFilter, "slices", required, "fill_with", nil),
		"sort":         define(sortFilter, "reverse", false, "case_sensitive", false, "attribute", nil),
		"sum":          define(sum, "attribute", nil, "start", int64(0)),
		"unique":       define(unique, "case_sensitive", false, "attribute", nil),

		"escape e":    define(escape),
		"forceescape": define(forceEscape),
		"safe":        define(safe),
		"striptags":   define(stripTags),
		"urlencode":   define(urlEncode),
		"urlize": define(urlize,
			"trim_url_limit", nil, "nofollow", false, "target", nil, "rel", nil, "extra_schemes", nil),
		"xmlattr": define(xmlAttributes, "autospace", true),

		"b64decode":     define(base64Decode),
		"b64encode":     define(base64Encode),
		"quote":         define(quote),
		"regex_replace": define(regexReplace, "pattern", required, "replacement", "", "count", int64(0)),
		"sha256":        define(sha256Hex),
		"tojson":        define(toJSON, "indent", nil),
		"toyaml":        define(toYAML),
	})
}

func defaultFilter(_ *value.Runtime, v any, args bound) any {
	if value.IsUndefined(v) || value.Truth(args[1]) && !value.Truth(v) {
		return args[0]
	}
	return v
}

func attrFilter(rt *value.Runtime, v any, args bound) any {
	name := value.NeedString(args[0], "the name of an attribute")
	if found, ok := attribute(rt, value.Defined(v), name); ok {
		return found
	}
	return missingAttribute(rt, name)
}
