package goldentest

import (
	"bytes"
	"cmp"
	"reflect"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// nilNumber is the field that marks a nil pointer.
const nilNumber = 1<<29 - 2

// This file is a second encoder, which knows only the Go value and the lock.

// fieldNamed finds a field whatever the case and underscores of its name.
func fieldNamed(m protoreflect.Message, name string) protoreflect.FieldDescriptor {
	fields := m.Descriptor().Fields()
	for i := range fields.Len() {
		if strings.EqualFold(strings.ReplaceAll(string(fields.Get(i).Name()), "_", ""), name) {
			return fields.Get(i)
		}
	}
	panic("no field " + name + " in " + string(m.Descriptor().FullName()))
}

func isPlainStruct(t reflect.Type) bool {
	_, opaque := marshaled(reflect.Zero(t))
	return t.Kind() == reflect.Struct && !isTime(t) && !opaque
}

func setMessage(m protoreflect.Message, v reflect.Value) {
	set := func(name string, value any) { setField(m, fieldNamed(m, name), reflect.ValueOf(value)) }
	switch {
	case isTime(v.Type()):
		t := v.Convert(timeType).Interface().(time.Time)
		_, offset := t.Zone()
		set("seconds", t.Unix())
		set("nanos", t.Nanosecond())
		set("offset", offset)
	case v.CanComplex():
		set("real", real(v.Complex()))
		set("imag", imag(v.Complex()))
	case v.Kind() == reflect.Interface:
		if !v.IsNil() {
			_, name, _ := strings.Cut(v.Elem().Type().String(), ".")
			if t := v.Elem().Type(); t.Kind() == reflect.Pointer && t.Elem().Implements(v.Type()) {
				name += "Pointer"
			}
			fd := fieldNamed(m, name)
			m.Set(fd, single(fd, m.NewField(fd), v.Elem()))
		}
	case v.Kind() == reflect.Pointer && isPlainStruct(v.Type().Elem()):
		if !v.IsNil() {
			setMessage(m, v.Elem())
		} else if fd := m.Descriptor().Fields().ByNumber(nilNumber); fd != nil {
			m.Set(fd, protoreflect.ValueOfBool(true))
		} else {
			m.SetUnknown(append(protowire.AppendTag(nil, nilNumber, protowire.VarintType), 1))
		}
	case isPlainStruct(v.Type()):
		for _, f := range sentFields(v.Type()) {
			setField(m, fieldNamed(m, cmp.Or(f.Tag.Get("rpc"), f.Name)), v.FieldByIndex(f.Index))
		}
	default:
		setField(m, m.Descriptor().Fields().Get(0), v)
	}
}

func setField(m protoreflect.Message, fd protoreflect.FieldDescriptor, v reflect.Value) {
	if dump(v) == dump(reflect.Zero(v.Type())) {
		return
	}
	switch {
	case fd.IsMap():
		entries := m.Mutable(fd).Map()
		for key, value := range v.Seq2() {
			entries.Set(single(fd.MapKey(), protoreflect.Value{}, key).MapKey(), single(fd.MapValue(), entries.NewValue(), value))
		}
	case fd.IsList():
		list := m.Mutable(fd).List()
		for key, value := range v.Seq2() {
			if v.Kind() != reflect.Map {
				list.Append(single(fd, list.NewElement(), value))
				continue
			}
			entry := list.AppendMutable().Message()
			for name, part := range map[string]reflect.Value{"key": key, "value": value} {
				fd := fieldNamed(entry, name)
				entry.Set(fd, single(fd, entry.NewField(fd), part))
			}
		}
	case v.Kind() == reflect.Pointer:
		m.Set(fd, single(fd, m.NewField(fd), v.Elem()))
	default:
		m.Set(fd, single(fd, m.NewField(fd), v))
	}
}

// single returns v as one occurrence of fd, given an empty one.
func single(fd protoreflect.FieldDescriptor, empty protoreflect.Value, v reflect.Value) protoreflect.Value {
	if fd.Kind() == protoreflect.MessageKind {
		setMessage(empty.Message(), v)
		return empty
	}
	if data, ok := marshaled(v); ok {
		v = reflect.ValueOf(data)
	} else if v.Kind() == reflect.Array {
		data = make([]byte, v.Len())
		reflect.Copy(reflect.ValueOf(data), v)
		v = reflect.ValueOf(data)
	}
	if !fd.IsList() {
		empty = fd.Default()
	}
	return protoreflect.ValueOf(v.Convert(reflect.TypeOf(empty.Interface())).Interface())
}

// sortEntries orders the lists that stand for maps whose keys protobuf lacks.
func sortEntries(m protoreflect.Message) {
	m.Range(func(fd protoreflect.FieldDescriptor, v protoreflect.Value) bool {
		switch {
		case fd.IsMap():
			v.Map().Range(func(_ protoreflect.MapKey, v protoreflect.Value) bool {
				if fd.MapValue().Message() != nil {
					sortEntries(v.Message())
				}
				return true
			})
		case fd.Message() == nil:
		case fd.IsList():
			elements := make([]protoreflect.Value, v.List().Len())
			for i := range elements {
				elements[i] = v.List().Get(i)
				sortEntries(elements[i].Message())
			}
			if fd.Message().Fields().ByName("key") != nil {
				slices.SortFunc(elements, func(a, b protoreflect.Value) int {
					return bytes.Compare(canonical(a.Message()), canonical(b.Message()))
				})
			}
			for i, element := range elements {
				v.List().Set(i, element)
			}
		default:
			sortEntries(v.Message())
		}
		return true
	})
}

func canonical(m protoreflect.Message) []byte {
	return must(proto.MarshalOptions{Deterministic: true}.Marshal(m.Interface()))
}
