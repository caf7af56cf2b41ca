package protomsg

import (
	"reflect"
	"sync"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
)

// What decoding allocates besides structs and the bytes of strings.
const (
	slotCost    = 48  // a list's element, with room to grow, or what a presence pointer or oneof points to
	entryCost   = 160 // a map's entry
	unknownCost = 5   // a byte of an unknown field, in a buffer that grows by a quarter
)

// A layout is what limiting and decoding a message type take, worked out once.
type layout struct {
	descriptor protoreflect.MessageDescriptor
	goType     reflect.Type // the struct
	size       int64        // of the struct
	fields     map[protowire.Number]*field
	low        [32]*field // those with small numbers again
	shortcuts  shortcuts
	extendable bool

	recursive  bool // it reaches a cycle or an extendable type, whose extensions may be anything
	plain      bool // all its fields have a member, and so have those of the types that it reaches
	hasMembers bool // some field has a member
	hasVT      bool // it has UnmarshalVT
	packs      bool // it may hold a list of numbers, at any depth

	// In what layoutOf returns, these cover all the types reached.
	hasMap        bool
	anyExtendable bool
	anyRequired   bool
	protoPacks    bool // package proto may be the one to decode a list of numbers
	types         int
	worstCost     int64 // the most that one field can allocate
}

type field struct {
	descriptor protoreflect.FieldDescriptor
	message    *layout // for a map, of its entry
	cost       int64   // of one occurrence, without its content
	wireTypes  uint8   // a bit for each that decodes into the field, and is not kept as unknown
	numbers    bool    // it is a list that may be packed
	member
}

// unknown stands for the fields that a layout does not have.
var unknown = &field{}

func wireTypeOf(kind protoreflect.Kind) protowire.Type {
	switch kind {
	case protoreflect.StringKind, protoreflect.BytesKind, protoreflect.MessageKind:
		return protowire.BytesType
	case protoreflect.GroupKind:
		return protowire.StartGroupType
	case protoreflect.FloatKind, protoreflect.Fixed32Kind, protoreflect.Sfixed32Kind:
		return protowire.Fixed32Type
	case protoreflect.DoubleKind, protoreflect.Fixed64Kind, protoreflect.Sfixed64Kind:
		return protowire.Fixed64Type
	}
	return protowire.VarintType
}

func newField(fd protoreflect.FieldDescriptor) *field {
	own := wireTypeOf(fd.Kind())
	f := &field{descriptor: fd, wireTypes: 1 << own}
	if fd.IsList() && own != protowire.StartGroupType {
		f.wireTypes |= 1 << protowire.BytesType
		f.numbers = own != protowire.BytesType
	}
	return f
}

func (f *field) takes(wireType protowire.Type) bool { return f.wireTypes>>uint8(wireType)&1 != 0 }

// noLayout is that of an unknown group.
var noLayout = &layout{}

// group returns the layout of a group that has f's number.
func (f *field) group() *layout {
	if f.takes(protowire.StartGroupType) {
		return f.message
	}
	return noLayout
}

var layouts sync.Map // protoreflect.MessageDescriptor to *layout

func layoutOf(m protoreflect.Message) *layout {
	if l, ok := layouts.Load(m.Descriptor()); ok {
		return l.(*layout)
	}
	b := builder{built: map[protoreflect.MessageDescriptor]*layout{}, open: map[*layout]bool{}}
	root := b.message(m.New())
	b.spread()
	for _, l := range b.built {
		root.protoPacks = root.protoPacks || l.packs && !l.hasVT && !l.descriptor.IsMapEntry()
		root.hasMap = root.hasMap || l.hasMap
		root.anyExtendable = root.anyExtendable || l.extendable
		root.anyRequired = root.anyRequired || l.descriptor.RequiredNumbers().Len() > 0
		root.worstCost = max(root.worstCost, l.worstCost)
	}
	root.types = len(b.built)
	layouts.Store(m.Descriptor(), root)
	return root
}

type builder struct {
	built map[protoreflect.MessageDescriptor]*layout
	open  map[*layout]bool
}

// spread settles plain and packs in all the layouts, which may form cycles.
func (b builder) spread() {
	for changed := true; changed; {
		changed = false
		for _, l := range b.built {
			for _, f := range l.fields {
				if l.plain && (f.tag == 0 || f.message != nil && !f.message.plain) {
					l.plain, changed = false, true
				}
				if !l.packs && (f.numbers || f.message != nil && f.message.packs) {
					l.packs, changed = true, true
				}
			}
		}
	}
}

func (b builder) message(m protoreflect.Message) *layout {
	descriptor := m.Descriptor()
	if l, ok := b.built[descriptor]; ok {
		return l
	}
	l := newLayout(descriptor)
	if t := reflect.TypeOf(m.Interface()); t.Kind() == reflect.Pointer {
		l.goType, l.size = t.Elem(), int64(t.Elem().Size())
	}
	_, l.hasVT = m.Interface().(vtUnmarshaler)
	b.built[descriptor], b.open[l] = l, true
	for i := range descriptor.Fields().Len() {
		fd := descriptor.Fields().Get(i)
		b.add(l, b.field(fd, m.NewField(fd)))
	}
	delete(b.open, l)
	l.findMembers()
	return l
}

func newLayout(descriptor protoreflect.MessageDescriptor) *layout {
	extendable := descriptor.ExtensionRanges().Len() > 0
	return &layout{
		descriptor: descriptor, fields: map[protowire.Number]*field{},
		extendable: extendable, recursive: extendable, hasMap: extendable, packs: extendable, plain: true, worstCost: slotCost,
	}
}

// field describes fd, given a new value of it.
func (b builder) field(fd protoreflect.FieldDescriptor, value protoreflect.Value) *field {
	f := newField(fd)
	if fd.IsList() || fd.HasPresence() {
		f.cost = slotCost
	}
	switch {
	case fd.IsMap():
		f.cost, f.message = entryCost, newLayout(fd.Message())
		b.add(f.message, newField(fd.MapKey()))
		b.add(f.message, b.field(fd.MapValue(), value.Map().NewValue()))
		b.built[fd.Message()] = f.message
		if v := f.message.fields[2].message; v != nil {
			f.cost += v.size // allocated even if the entry leaves it out
		}
	case fd.Message() == nil:
	case fd.IsList():
		f.message = b.message(value.List().NewElement().Message())
	default:
		f.message = b.message(value.Message())
	}
	if f.message != nil {
		f.cost += f.message.size
	}
	return f
}

func (b builder) add(l *layout, f *field) {
	number := f.descriptor.Number()
	if l.fields[number] = f; int(number) < len(l.low) {
		l.low[number] = f
	}
	l.hasMap = l.hasMap || f.descriptor.IsMap()
	l.worstCost = max(l.worstCost, f.cost)
	if f.message != nil {
		l.recursive = l.recursive || f.message.recursive || b.open[f.message]
	}
}

// field returns the field or registered extension with the given number, or unknown.
func (l *layout) field(number protowire.Number) *field {
	if uint(number) < uint(len(l.low)) && l.low[number] != nil {
		return l.low[number]
	}
	return l.rareField(number)
}

func (l *layout) rareField(number protowire.Number) *field {
	if f, ok := l.fields[number]; ok {
		return f
	}
	if !l.extendable {
		return unknown
	}
	extension, err := protoregistry.GlobalTypes.FindExtensionByNumber(l.descriptor.FullName(), number)
	if err != nil {
		return unknown
	}
	f := newField(extension.TypeDescriptor())
	f.cost = entryCost
	if f.descriptor.Message() != nil {
		value := extension.New()
		if f.descriptor.IsList() {
			value = value.List().NewElement()
		}
		f.message = layoutOf(value.Message())
		f.cost += f.message.size
	}
	return f
}
