package kube

// Packed is an Object kept as JSON. It takes a fifth of the memory, and has almost no
// pointers for the garbage collector to follow.
type Packed struct {
	encoded  []byte
	managers []Manager
}

// Pack encodes an object for storage in a cache.
func (o *Object) Pack() Packed {
	encoded, _ := Encode(o.Object) // decoded JSON always encodes
	return Packed{encoded, o.Managers}
}

// Unpack returns a copy of the object that was packed.
func (p Packed) Unpack() *Object {
	object, _ := decodeObject(p.encoded) // Pack has encoded it
	object.Managers = p.managers
	return object
}
