package protofile

import (
	"slices"
	"strings"

	"google.golang.org/protobuf/compiler/protogen"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// Origins returns the declarations of the named file that a Go name may have
// been derived from, the likeliest first. owner is the type that has the name
// as a field or method, or "".
//
// Every derived name holds the declaration's own Go name, as GetKind holds Kind
// and Job_builder holds Job. So the longest match is the likeliest source.
func (b *Binding) Origins(file, owner, name string) []protoreflect.Descriptor {
	f := b.plugin.FilesByPath[file]
	members := matcher{name: name}
	for _, m := range messagesOf(f.Messages) {
		if m.GoIdent.GoName != strings.TrimSuffix(owner, "_builder") {
			continue
		}
		for _, field := range m.Fields {
			members.try(field.Desc, strings.TrimRight(field.GoName, "_"))
		}
		for _, oneof := range m.Oneofs {
			if !oneof.Desc.IsSynthetic() {
				members.try(oneof.Desc, strings.TrimRight(oneof.GoName, "_"))
			}
		}
	}
	for _, s := range f.Services {
		for _, method := range s.Methods {
			if strings.Contains(strings.ToLower(owner), strings.ToLower(s.GoName)) {
				members.try(method.Desc, method.GoName)
			}
		}
	}
	if len(members.matches) > 0 {
		return members.best()
	}

	top := matcher{name: name}
	if owner != "" {
		top.name = owner
	}
	top.tryScope(f.Enums, f.Extensions)
	for _, m := range messagesOf(f.Messages) {
		top.try(m.Desc, m.GoIdent.GoName)
		top.tryScope(m.Enums, m.Extensions)
		for _, field := range m.Fields {
			if field.Desc.HasDefault() || field.Oneof != nil && !field.Oneof.Desc.IsSynthetic() {
				top.try(field.Desc, field.GoIdent.GoName)
			}
		}
		for _, oneof := range m.Oneofs {
			top.try(oneof.Desc, oneof.GoIdent.GoName)
		}
	}
	for _, s := range f.Services {
		top.try(s.Desc, s.GoName)
	}
	return top.best()
}

// messagesOf returns the messages that get a Go type, nested ones included.
func messagesOf(messages []*protogen.Message) []*protogen.Message {
	var all []*protogen.Message
	for _, m := range messages {
		if !m.Desc.IsMapEntry() {
			all = append(append(all, m), messagesOf(m.Messages)...)
		}
	}
	return all
}

// A matcher collects the declarations whose Go name is part of name.
type matcher struct {
	name    string
	matches []match
}

type match struct {
	protoreflect.Descriptor
	length int
}

func (m *matcher) try(d protoreflect.Descriptor, goName string) {
	if strings.Contains(m.name, goName) {
		m.matches = append(m.matches, match{d, len(goName)})
	}
}

func (m *matcher) tryScope(enums []*protogen.Enum, extensions []*protogen.Extension) {
	for _, enum := range enums {
		m.try(enum.Desc, enum.GoIdent.GoName)
		for _, value := range enum.Values {
			m.try(value.Desc, value.GoIdent.GoName)
		}
	}
	for _, extension := range extensions {
		m.try(extension.Desc, "E_"+extension.GoIdent.GoName)
	}
}

func (m *matcher) best() []protoreflect.Descriptor {
	slices.SortStableFunc(m.matches, func(a, b match) int { return b.length - a.length })
	var list []protoreflect.Descriptor
	for _, match := range m.matches {
		list = append(list, match.Descriptor)
	}
	return list
}
