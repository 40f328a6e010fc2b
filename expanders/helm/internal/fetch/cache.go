package fetch

import (
	"slices"
	"sync"
)

// cache keeps the archives that were used last, up to a total size.
type cache struct {
	limit int

	mutex sync.Mutex
	// entries is short, and is ordered from the least to the most recently used.
	entries []entry
}

type entry struct {
	key  string
	data []byte
}

func (c *cache) get(key string) ([]byte, bool) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	i := slices.IndexFunc(c.entries, func(e entry) bool { return e.key == key })
	if i < 0 {
		return nil, false
	}
	found := c.entries[i]
	c.entries = append(slices.Delete(c.entries, i, i+1), found)
	return found.data, true
}

func (c *cache) put(key string, data []byte) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.entries = append(slices.DeleteFunc(c.entries, func(e entry) bool { return e.key == key }), entry{key, data})
	size := 0
	for i, e := range slices.Backward(c.entries) {
		size += len(e.key) + len(e.data)
		if size > c.limit {
			c.entries = slices.Delete(c.entries, 0, i+1)
			return
		}
	}
}
