package lock

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/rpcgen/rpcgen/internal/schema"
)

const (
	formatVersion    = "1"
	annotationPrefix = "rpcgen:"
	headline         = "// Written by rpcgen."
)

// kindWords annotates the messages that are not plain structs or unions.
var kindWords = map[schema.Kind]string{schema.Params: "params", schema.Wrapper: "wrapper", schema.Time: "time", schema.Any: "any"}

type writer struct {
	*document
	bytes.Buffer
	inline  map[*schema.Message]bool // the entries of fields written as map<K, V>
	noReply string
}

// write puts everything in the order of names, so that moving Go code does not change the lock.
// Services and roots come before the messages that they refer to, so that reading a
// truncated lock finds a message missing.
func write(d *document) []byte {
	w := writer{document: d, inline: map[*schema.Message]bool{}}
	names := schema.Names{}
	for name, m := range d.messages {
		names[name] = true
		w.findMaps(m.schema)
	}
	for _, s := range d.services {
		names[s.name] = true
	}
	w.header()
	for _, s := range sortedByName(d.services) {
		if w.noReply == "" && slices.ContainsFunc(s.methods, func(m *method) bool { return m.signature.OneWay }) {
			w.noReply = names.Claim("NoReply")
		}
		w.service(s)
	}
	for _, name := range slices.Sorted(maps.Keys(d.messages)) {
		if m := d.messages[name]; !w.inline[m.schema] {
			w.message(m)
		}
	}
	if w.noReply != "" {
		w.printf("\n// Stands for the response of a one-way method, which is never sent.\nmessage %s {}\n", w.noReply)
	}
	w.section(rootLines("error", w.errors, false))
	return w.Bytes()
}

func sortedByName[T named](items []T) []T {
	return slices.SortedFunc(slices.Values(items), func(a, b T) int { return cmp.Compare(a.base().name, b.base().name) })
}

func (w *writer) printf(format string, args ...any) { fmt.Fprintf(&w.Buffer, format, args...) }

func (w *writer) header() {
	w.printf("%s Commit it: it locks the service names and field numbers that\n", headline)
	w.printf("// peers and stored messages rely on. To change it, change the Go source.\n")
	w.printf("// %s lock=%s\n\nsyntax = \"proto2\";\n\npackage %s;\n", annotationPrefix, formatVersion, w.pkg)
	var lines []string
	for _, extra := range w.fields {
		if extra.imported != nil {
			lines = append(lines, fmt.Sprintf("import %q;", extra.imported.File))
		}
	}
	w.section(lines)
	w.section(slices.Concat(rootLines("error", w.errors, true), rootLines("message", w.codecs, true)))
}

// rootLines returns the annotations of the roots that have a body, or of those that do not.
func rootLines(word string, roots []*root, withBody bool) []string {
	var lines []string
	for _, r := range roots {
		words := []string{word + "=" + r.name}
		if r.body != nil {
			words = append(words, "body="+r.body.Message.Name, setting("type", r.body.Detail))
		}
		if withBody == (r.body != nil) {
			lines = append(lines, strings.TrimSpace(annotation(words...)))
		}
	}
	return lines
}

func (w *writer) section(lines []string) {
	if len(lines) > 0 {
		slices.Sort(lines)
		w.printf("\n%s\n", strings.Join(slices.Compact(lines), "\n"))
	}
}

func setting(key, value string) string {
	if value == "" {
		return ""
	}
	return key + "=" + value
}

func flag(key string, on bool) string {
	if !on {
		return ""
	}
	return key
}

// annotation returns the comment that ends a line, or "" if all words are empty.
func annotation(words ...string) string {
	words = slices.DeleteFunc(words, func(word string) bool { return word == "" })
	if len(words) == 0 {
		return ""
	}
	return " // " + annotationPrefix + " " + strings.Join(words, " ")
}

// comment writes a doc comment so that none of it can be read as anything else.
func (w *writer) comment(indent, doc string) {
	for line := range strings.Lines(doc) {
		line = strings.TrimRight(strings.Map(func(r rune) rune {
			if r != '\t' && (unicode.IsControl(r) || r == '\ufeff') {
				return ' '
			}
			return r
		}, line), " \t")
		if strings.HasPrefix(strings.TrimSpace(line), annotationPrefix) {
			line = `"` + strings.TrimSpace(line) + `"`
		}
		w.printf("%s%s\n", indent, strings.TrimSuffix("// "+line, " "))
	}
}

// reference qualifies a name that could be a keyword or the entry of a map field.
func (w *writer) reference(name string, shadowed bool) string {
	if shadowed || !unicode.IsUpper(rune(name[0])) || strings.HasSuffix(name, "Entry") {
		return "." + w.pkg + "." + name
	}
	return name
}

func (w *writer) service(s *service) {
	w.printf("\n")
	w.comment("", s.doc)
	w.printf("service %s {\n", s.name)
	methods := byName(s.methods)
	refer := func(name string) string { return w.reference(name, methods[name] != nil) }
	for i, m := range sortedByName(s.methods) {
		if i > 0 {
			w.printf("\n")
		}
		bodies, details := m.signature.Bodies, m.signature.Details
		takes, first := refer(bodies[schema.Request].Name), ""
		if in := bodies[schema.In]; in != nil {
			takes, first = "stream "+refer(in.Name), bodies[schema.Request].Name
		}
		var returns string
		switch {
		case bodies[schema.Out] != nil:
			returns = "stream " + refer(bodies[schema.Out].Name)
		case m.signature.OneWay:
			returns = refer(w.noReply)
		default:
			returns = refer(bodies[schema.Response].Name)
		}
		note := annotation(flag("oneway", m.signature.OneWay), setting("request", first), setting("in", details[schema.In]), setting("out", details[schema.Out]))
		w.comment("  ", m.doc)
		w.printf("  rpc %s(%s) returns (%s)", m.name, takes, returns)
		if m.idempotent {
			w.printf(" {%s\n    option idempotency_level = IDEMPOTENT;\n  }\n", note)
		} else {
			w.printf(";%s\n", note)
		}
	}
	w.printf("}\n")
}

// entryName returns the name of the message that protobuf declares for a map field.
func entryName(field string) string {
	var name string
	for word := range strings.SplitSeq(field, "_") {
		if word != "" {
			name += strings.ToUpper(word[:1]) + word[1:]
		}
	}
	return name + "Entry"
}

// findMaps picks the fields that protobuf's map syntax can express.
func (w *writer) findMaps(m *schema.Message) {
	taken := fieldNames(m)
	for _, f := range m.Fields {
		if f.Label != schema.Map {
			continue
		}
		key, entry := f.Message.Fields[0].Type, entryName(f.Name)
		validKey := key == schema.String || key.Packable() && key != schema.Float && key != schema.Double
		if validKey && !taken[entry] && schema.IsIdentifier(entry) {
			taken[entry], w.inline[f.Message] = true, true
		}
	}
}

func fieldNames(m *schema.Message) schema.Names {
	names := make(schema.Names, len(m.Fields))
	for _, f := range m.Fields {
		names[f.Name] = true
	}
	return names
}

func (w *writer) message(m *message) {
	w.printf("\n")
	w.comment("", m.doc)
	w.printf("message %s {%s\n", m.name, annotation(kindWords[m.schema.Kind], flag("unknown", m.schema.Kind == schema.Struct && !m.dropsUnknown)))
	names := fieldNames(m.schema)
	critical := false
	if m.schema.Kind == schema.Union || m.schema.Kind == schema.Any {
		w.printf("  oneof %s {\n", names.Claim("value"))
		for _, f := range m.schema.Fields {
			w.field("    ", "", f)
		}
		w.printf("  }\n")
	} else {
		for _, f := range m.schema.Fields {
			w.field("  ", "optional ", f)
			critical = critical || w.fields[f].critical
		}
	}
	if m.nullable {
		w.printf("  // Set, and alone, where Go has a nil pointer.\n  optional bool %s = %d;\n", names.Claim("rpc_nil"), schema.NilNumber)
	}
	if critical {
		w.printf("  // \"number:name\" for each critical field that is set. Refuse the message if one is unknown.\n")
		w.printf("  repeated string %s = %d;\n", names.Claim("rpc_critical"), schema.CriticalNumber)
	}
	for _, s := range m.reserved {
		if s.first == s.last {
			w.printf("  reserved %d;%s\n", s.first, annotation(setting("was", s.was)))
		} else {
			w.printf("  reserved %d to %d;\n", s.first, s.last)
		}
	}
	w.printf("}\n")
}

func (w *writer) field(indent, label string, f *schema.Field) {
	extra := w.fields[f]
	declared, detail, options := label+w.typeName(f), f.Detail, ""
	switch {
	case f.Label == schema.Map && w.inline[f.Message]:
		declared = fmt.Sprintf("map<%s, %s>", w.typeName(f.Message.Fields[0]), w.typeName(f.Message.Fields[1]))
	case f.Label == schema.Map:
		declared, detail = "repeated "+w.typeName(f), f.Shape()
	case f.Label == schema.Repeated:
		declared, options = "repeated "+w.typeName(f), flag(" [packed = true]", f.Type.Packable())
	}
	w.comment(indent, extra.doc)
	w.printf("%s%s %s = %d%s;%s\n", indent, declared, f.Name, f.Number, options, annotation(setting("type", detail), flag("critical", extra.critical), flag("optional", extra.mayBeLost()), setting("embedded", extra.path)))
}

func (w *writer) typeName(f *schema.Field) string {
	switch imported := w.fields[f].imported; {
	case imported != nil:
		return "." + imported.FullName
	case f.Message != nil:
		return w.reference(f.Message.Name, false)
	}
	return string(f.Type)
}
