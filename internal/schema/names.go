package schema

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Identifier returns name as protobuf allows it: other characters become their code points.
func Identifier(name string) string {
	var b strings.Builder
	for i, r := range name {
		if r == '_' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' && i > 0 {
			b.WriteRune(r)
		} else {
			fmt.Fprintf(&b, "u%04X", r)
		}
	}
	return b.String()
}

// IsIdentifier reports whether protobuf allows name as it is.
func IsIdentifier(name string) bool { return name != "" && Identifier(name) == name }

// IsFullName reports whether name is identifiers joined by dots.
func IsFullName(name string) bool {
	return !slices.ContainsFunc(strings.Split(name, "."), func(part string) bool { return !IsIdentifier(part) })
}

// Names is a set of names that are taken.
type Names map[string]bool

// Claim takes and returns name, with a number after it if it is taken already.
func (n Names) Claim(name string) string {
	free := name
	for i := 2; n[free]; i++ {
		free = name + "_" + strconv.Itoa(i)
	}
	n[free] = true
	return free
}

// IsWellKnown reports whether a .proto file is one that every protobuf tool has, in every version.
func IsWellKnown(file string) bool {
	switch file {
	case "google/protobuf/any.proto", "google/protobuf/duration.proto", "google/protobuf/empty.proto", "google/protobuf/field_mask.proto",
		"google/protobuf/struct.proto", "google/protobuf/timestamp.proto", "google/protobuf/wrappers.proto":
		return true
	}
	return false
}
