package gosource

import (
	"cmp"
	"fmt"
	"go/types"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/rpcgen/rpcgen/idl"
	"github.com/rpcgen/rpcgen/internal/schema"
)

// snakeCase turns a Go name such as HTTPPort or UserIDs into http_port or user_ids.
func snakeCase(name string) string {
	runes := []rune(name)
	var b strings.Builder
	for i, r := range runes {
		if i > 0 && unicode.IsUpper(r) && runes[i-1] != '_' {
			opensWord := i+1 < len(runes) && unicode.IsLower(runes[i+1])
			plural := opensWord && runes[i+1] == 's' && (i+2 == len(runes) || !unicode.IsLower(runes[i+2]))
			if !unicode.IsUpper(runes[i-1]) || opensWord && !plural {
				b.WriteByte('_')
			}
		}
		b.WriteRune(unicode.ToLower(r))
	}
	return schema.Identifier(b.String())
}

func upperFirst(name string) string {
	first, size := utf8.DecodeRuneInString(name)
	if size == 0 {
		return name
	}
	return string(unicode.ToUpper(first)) + name[size:]
}

// nameFields names the fields that no tag has named. Fields that would share a
// name get ones that do not depend on their order, so reordering never swaps them.
func nameFields(fields []*idl.Field, embeddedIn func(*idl.Field) []string) {
	names := schema.Names{}
	var open []*idl.Field
	for _, f := range fields {
		if f.Pinned {
			names[f.Name] = true
		} else {
			open = append(open, f)
		}
	}
	choices := []func(*idl.Field) string{
		func(f *idl.Field) string { return snakeCase(f.GoName) },
		func(f *idl.Field) string {
			return snakeCase(strings.Join(append(slices.Clip(embeddedIn(f)), f.GoName), "_"))
		},
	}
	for _, choice := range choices {
		count := map[string]int{}
		for _, f := range open {
			f.Name = choice(f)
			count[f.Name]++
		}
		open = slices.DeleteFunc(open, func(f *idl.Field) bool {
			free := count[f.Name] == 1 && !names[f.Name]
			names[f.Name] = names[f.Name] || free
			return free
		})
	}
	for _, f := range open {
		f.Name = names.Claim(schema.Identifier(strings.Join(append(slices.Clip(embeddedIn(f)), f.GoName), "_")))
	}
}

func notEmbedded(*idl.Field) []string { return nil }

// A proposal asks for a message's schema name. Messages of different files
// that have the same key are one message of the lock.
type proposal struct {
	message *idl.Message
	key     string
	name    string
	prefix  string // tells the message apart if name is taken
	rank    int    // the lowest has first choice
}

const (
	rankLocal = iota
	rankMethod
	rankOther
)

func nameMessages(files []*idl.File, proposals []proposal) {
	names := schema.Names{}
	for _, f := range files {
		for _, s := range f.Services {
			names[s.Name] = true
		}
	}
	slices.SortStableFunc(proposals, func(a, b proposal) int {
		return cmp.Or(cmp.Compare(a.rank, b.rank), cmp.Compare(a.key, b.key))
	})
	chosen := map[string]string{}
	for _, p := range proposals {
		if chosen[p.key] == "" {
			const maxName = 100
			name := fmt.Sprintf("%.*s", maxName, schema.Identifier(p.name))
			if names[name] && p.prefix != "" {
				name = schema.Identifier(upperFirst(p.prefix)) + name
			}
			chosen[p.key] = names.Claim(name)
		}
		p.message.Name = chosen[p.key]
	}
}

// title makes up a name for a type, such as PageOfBook or StringList.
func title(t types.Type) string {
	switch t := types.Unalias(t).(type) {
	case *types.Named:
		name := upperFirst(t.Obj().Name())
		link := "Of"
		for arg := range t.TypeArgs().Types() {
			name, link = name+link+title(arg), "And"
		}
		return name
	case *types.Basic:
		return upperFirst(types.Typ[t.Kind()].Name())
	case *types.Pointer:
		return title(t.Elem()) + "Pointer"
	case *types.Slice:
		if isByte(t.Elem()) {
			return "Bytes"
		}
		return title(t.Elem()) + "List"
	case *types.Array:
		return title(t.Elem()) + "Array" + strconv.FormatInt(t.Len(), 10)
	case *types.Map:
		return title(t.Key()) + "To" + title(t.Elem())
	case *types.Struct:
		if t.NumFields() == 0 {
			return "Empty"
		}
		return upperFirst(t.Field(0).Name()) + "Struct"
	}
	return "Value"
}
