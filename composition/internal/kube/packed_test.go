package kube

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"github.com/klauspost/compress/s2"
)

func decoded(t *testing.T, text string) *Object {
	t.Helper()
	object, err := decodeObject([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return object
}

func TestPackKeepsAllWhicheverObjectCameFirst(t *testing.T) {
	objects := []*Object{
		decoded(t, `{}`),
		decoded(t, `{"metadata":{"name":"a","managedFields":[{"manager":"m","operation":"Apply","fieldsV1":{}}]},"n":9007199254740993,"f":0.5}`),
	}
	// Texts of few words share runs of every length. The longest are larger than a dictionary can be.
	random := rand.New(rand.NewPCG(1, 2))
	words := []string{"a", "port", "é", `\"`, "registry.example.com/server", "0"}
	for size := 1; size < 4*s2.MaxDictSize; size += 1 + size/2 {
		var text strings.Builder
		for text.Len() < size {
			text.WriteString(words[random.IntN(len(words))])
		}
		objects = append(objects, decoded(t, `{"data":{"text":"`+text.String()+`"}}`))
	}

	for first := range objects {
		var packer Packer
		packed := []Packed{packer.Pack(objects[first])}
		for _, object := range objects {
			packed = append(packed, packer.Pack(object))
		}
		for i, object := range append([]*Object{objects[first]}, objects...) {
			if !reflect.DeepEqual(packed[i].Unpack(), object) {
				t.Errorf("with object %d as the dictionary, pack %d gives another object", first, i)
			}
		}
	}
}

func TestObjectsOfOneTemplateAreStoredAsTheirDifferences(t *testing.T) {
	const template = `{"apiVersion":"v1","kind":"Service","metadata":{"name":"%[1]s","namespace":"shop"},` +
		`"spec":{"internalTrafficPolicy":"Cluster","ports":[{"port":80,"protocol":"TCP"}],"selector":{"app":"%[1]s"},"sessionAffinity":"None"}}`
	var packer Packer
	packer.Pack(decoded(t, fmt.Sprintf(template, "web")))
	text := fmt.Sprintf(template, "billing")
	if size := len(packer.Pack(decoded(t, text)).compressed); size > len(text)/4 {
		t.Errorf("%d bytes are packed into %d", len(text), size)
	}
}
