package kube

import (
	"slices"
	"sync"

	"github.com/klauspost/compress/s2"
)

// Packed is an Object kept as compressed JSON. It takes a small part of the memory, and has almost
// no pointers for the garbage collector to follow.
type Packed struct {
	dictionary *s2.Dict
	compressed []byte
	managers   []Manager
}

// Packer packs objects that are much alike, such as the children of one kind. It keeps the JSON of
// the first as its dictionary, and stores little more of the others than how they differ from
// that. The zero Packer is ready for use, from any goroutine.
type Packer struct {
	first      sync.Once
	dictionary *s2.Dict
}

// Pack encodes an object for storage in a cache.
func (p *Packer) Pack(o *Object) Packed {
	var compressed []byte
	withEncoded(o.Object, func(text []byte, _ error) { // decoded JSON always encodes
		p.first.Do(func() {
			padding := make([]byte, s2.MinDictSize)
			p.dictionary = s2.MakeDict(slices.Concat(text, padding), nil)
		})
		compressed = slices.Clone(p.dictionary.Encode(nil, text)) // the result has room for the worst case
	})
	return Packed{p.dictionary, compressed, o.Managers}
}

// Unpack returns a copy of the object that was packed.
func (p Packed) Unpack() *Object {
	encoded, _ := p.dictionary.Decode(nil, p.compressed) // Pack has compressed it
	object, _ := decodeObject(encoded)                   // and encoded it
	object.Managers = p.managers
	return object
}
