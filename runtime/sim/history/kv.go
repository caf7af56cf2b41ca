package history

import "fmt"

// An Access is an operation of [KV].
type Access struct {
	key, value string
	put        bool
}

// Get reads a key. Its output is the key's value, or "" if there is none.
func Get(key string) Access { return Access{key: key} }

// Put writes a key. Its output is "". A history shows the most if no two values are alike.
func Put(key, value string) Access { return Access{key, value, true} }

func (a Access) String() string {
	if a.put {
		return fmt.Sprintf("Put(%q, %q)", a.key, a.value)
	}
	return fmt.Sprintf("Get(%q)", a.key)
}

// KV returns the model of a key-value store. With one key, it is a register.
func KV() Model[string, Access, string] {
	return Model[string, Access, string]{
		Key: func(a Access) string { return a.key },
		Step: func(value string, a Access) (next, out string) {
			if a.put {
				return a.value, ""
			}
			return value, value
		},
	}
}
