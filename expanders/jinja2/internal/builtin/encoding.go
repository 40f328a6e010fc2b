package builtin

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"unicode/utf8"

	"github.com/segue-project/segue/expanders/jinja2/internal/value"
)

// bytesOf returns the text of v for a filter that encodes or hashes it. An undefined value is
// an error, because nobody would notice that an empty string was encoded or hashed.
func bytesOf(rt *value.Runtime, v any) []byte {
	return []byte(rt.Keep(rt.Str(value.Defined(v))))
}

func base64Encode(rt *value.Runtime, v any, _ bound) any {
	data := bytesOf(rt, v)
	rt.AllocateText(base64.StdEncoding.EncodedLen(len(data)))
	return base64.StdEncoding.EncodeToString(data)
}

func base64Decode(rt *value.Runtime, v any, _ bound) any {
	data, err := base64.StdEncoding.DecodeString(rt.Keep(value.NeedString(value.Defined(v), "the value to decode")))
	if err != nil {
		panic(value.Failf("b64decode needs standard base64 with padding: %v", err))
	}
	if !utf8.Valid(data) {
		panic(value.Failf("the result of b64decode is not UTF-8 text: pass binary data on without decoding it"))
	}
	return string(data)
}

func sha256Hex(rt *value.Runtime, v any, _ bound) any {
	digest := sha256.Sum256(bytesOf(rt, v))
	return rt.Keep(hex.EncodeToString(digest[:]))
}
