package protofile

import (
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/rpcgen/rpcgen/internal/schema"
)

// A declaration is what a .proto file says of a field beyond how it is encoded.
type declaration struct {
	oneof string // "" outside one
	value string // the default, or "" if that is the type's zero
}

func declarationOf(f protoreflect.FieldDescriptor) (d declaration) {
	if oneof := f.ContainingOneof(); oneof != nil && !oneof.IsSynthetic() {
		d.oneof = string(oneof.Name())
	}
	if !f.Default().IsValid() { // a message, list or map
		return d
	}
	// An enum's default is its first value, unless the field names another.
	switch text := f.Default().String(); {
	case f.Kind() == protoreflect.BytesKind:
		d.value = string(f.Default().Bytes())
	case f.Kind() == protoreflect.StringKind, text != "0" && text != "false":
		d.value = text
	}
	return d
}

// Declarations follow a service's schema, in lines that peers skip:
//
//	declarations
//	field shop.Item 3 oneof=price
//	field shop.Item 4 default=1
//
// A field that has no line has neither.
const declarationsHeading = "\ndeclarations"

func encodeDeclarations(service protoreflect.ServiceDescriptor) string {
	var text strings.Builder
	text.WriteString(declarationsHeading)
	seen := map[protoreflect.FullName]bool{}
	var visit func(protoreflect.MessageDescriptor)
	visit = func(m protoreflect.MessageDescriptor) {
		if m == nil || seen[m.FullName()] {
			return
		}
		seen[m.FullName()] = true
		for i := range m.Fields().Len() {
			f := m.Fields().Get(i)
			if d := declarationOf(f); d != (declaration{}) {
				fmt.Fprintf(&text, "\nfield %s %d %s", m.FullName(), f.Number(), d.encode())
			}
			visit(f.Message())
		}
	}
	for i := range service.Methods().Len() {
		visit(service.Methods().Get(i).Input())
		visit(service.Methods().Get(i).Output())
	}
	return text.String()
}

func (d declaration) encode() string {
	settings := url.Values{}
	if d.oneof != "" {
		settings.Set("oneof", d.oneof)
	}
	if d.value != "" {
		settings.Set("default", d.value)
	}
	return settings.Encode()
}

// declarations looks up a field of one version of the messages.
type declarations func(message string, number int32) (d declaration, known bool)

// recordedIn returns the declarations that follow a schema, or nil if none do.
func recordedIn(description string) declarations {
	_, lines, ok := strings.Cut(description+"\n", declarationsHeading+"\n")
	if !ok {
		return nil
	}
	fields := map[[2]string]declaration{}
	for line := range strings.Lines(lines) {
		if words := strings.Fields(line); len(words) >= 4 && words[0] == "field" {
			settings, _ := url.ParseQuery(words[3]) // what cannot be read counts as absent
			fields[[2]string{words[1], words[2]}] = declaration{settings.Get("oneof"), settings.Get("default")}
		}
	}
	return func(message string, number int32) (declaration, bool) {
		return fields[[2]string{message, strconv.Itoa(int(number))}], true
	}
}

// declaredIn returns the declarations of linked files.
func declaredIn(files *protoregistry.Files) declarations {
	return func(message string, number int32) (declaration, bool) {
		found, _ := files.FindDescriptorByName(protoreflect.FullName(message))
		m, ok := found.(protoreflect.MessageDescriptor)
		if !ok {
			return declaration{}, false
		}
		f := m.Fields().ByNumber(protoreflect.FieldNumber(number))
		if f == nil || f.Enum() != nil && f.Enum().IsPlaceholder() {
			return declaration{}, false
		}
		return declarationOf(f), true
	}
}

func (s *Set) builtIn() []*descriptorpb.FileDescriptorProto {
	return slices.DeleteFunc(slices.Clone(s.protos), func(file *descriptorpb.FileDescriptorProto) bool { return !BuiltIn(file.GetName()) })
}

// linkLoosely links as much as it can of files, which may repeat each other or lack imports.
func linkLoosely(files []*descriptorpb.FileDescriptorProto) *protoregistry.Files {
	pending := map[string]*descriptorpb.FileDescriptorProto{}
	for _, file := range slices.Backward(files) {
		pending[file.GetName()] = file
	}
	registry := new(protoregistry.Files)
	var link func(name string)
	link = func(name string) {
		file := pending[name]
		if file == nil {
			return
		}
		delete(pending, name)
		for _, imported := range file.GetDependency() {
			link(imported)
		}
		if linked, err := (protodesc.FileOptions{AllowUnresolvable: true}).New(file, registry); err == nil {
			_ = registry.RegisterFile(linked) // of two files that declare a name, the first counts
		}
	}
	for _, file := range files {
		link(file.GetName())
	}
	return registry
}

// A redeclaration is a field that is encoded as before, but read differently.
type redeclaration struct {
	field      *schema.Field
	cause, fix string
}

// redeclarations returns the fields of a pair that changed their oneof or their default.
func redeclarations(pair *schema.Pair, before, now declarations) []redeclaration {
	type kept struct {
		field   *schema.Field
		was, is declaration
	}
	var fields []kept
	// A oneof that has the same fields under another name is merely renamed.
	oldSize, newSize, shared := map[string]int{}, map[string]int{}, map[[2]string]int{}
	for _, f := range pair.B.Fields {
		was, known := before(pair.A.Name, f.Number)
		is, _ := now(pair.B.Name, f.Number)
		if !known || slices.Contains(pair.OnlyB, f) || slices.ContainsFunc(pair.Conflicts, func(c schema.Conflict) bool { return c.B == f }) {
			continue
		}
		fields = append(fields, kept{f, was, is})
		oldSize[was.oneof]++
		newSize[is.oneof]++
		shared[[2]string{was.oneof, is.oneof}]++
	}
	const addAnother = "leave it where it was, and add a field with a new name and number"
	var changes []redeclaration
	for _, f := range fields {
		from, to := f.was.oneof, f.is.oneof
		both := shared[[2]string{from, to}]
		if renamed := from != "" && to != "" && both == oldSize[from] && both == newSize[to]; from != to && !renamed {
			changes = append(changes, redeclaration{f.field, fmt.Sprintf("was in %s and is now in %s, so one side would clear a field that the other has set", oneofName(from), oneofName(to)), addAnother})
		}
		if f.was.value != f.is.value {
			fix := "keep the old default"
			if f.field.Enum != nil {
				fix += " (an enum's is its first value, unless the field has [default = ...])"
			}
			changes = append(changes, redeclaration{f.field, fmt.Sprintf("had %s and now has %s, so old and new peers would read its absence differently", defaultName(f.was.value), defaultName(f.is.value)), fix})
		}
	}
	return changes
}

func oneofName(name string) string {
	if name == "" {
		return "no oneof"
	}
	return "oneof " + name
}

func defaultName(value string) string {
	if value == "" {
		return "its type's zero as default"
	}
	return fmt.Sprintf("the default %.60q", value)
}
