package protomsg

import (
	"fmt"
	"reflect"
	"sync"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/rpcgen/rpcgen/runtime/wire"
)

// Protobuf's encoders overflow the stack on a cycle, so a value of a recursive
// type is walked first. The walk follows Go's pointers, which is several times
// quicker than protobuf's reflection.

// A walkPlan lists the fields of a message's struct that can lead to other messages.
type walkPlan struct {
	steps      []step
	extendable bool
}

type step struct {
	field int
	next  *walkPlan // nil for a oneof, whose members differ
}

var walkPlans sync.Map // the reflect.Type of a struct to its *walkPlan

func walkPlanOf(t reflect.Type) *walkPlan {
	if r, ok := walkPlans.Load(t); ok {
		return r.(*walkPlan)
	}
	r := buildWalkPlan(t, map[reflect.Type]*walkPlan{})
	walkPlans.Store(t, r)
	return r
}

func buildWalkPlan(t reflect.Type, built map[reflect.Type]*walkPlan) *walkPlan {
	if r, ok := built[t]; ok {
		return r
	}
	r := &walkPlan{}
	built[t] = r
	if m, ok := reflect.TypeAssert[proto.Message](reflect.New(t)); ok {
		r.extendable = m.ProtoReflect().Descriptor().ExtensionRanges().Len() > 0
	}
	for f := range t.Fields() {
		target := f.Type
		for target.Kind() == reflect.Pointer || target.Kind() == reflect.Slice || target.Kind() == reflect.Map {
			target = target.Elem()
		}
		switch {
		case f.Tag.Get("protobuf_oneof") != "":
			r.steps = append(r.steps, step{field: f.Index[0]})
		case f.Tag.Get("protobuf") != "" && target.Kind() == reflect.Struct:
			r.steps = append(r.steps, step{f.Index[0], buildWalkPlan(target, built)})
		}
	}
	return r
}

// A walk checks that a value ends, within the limits of depth and size.
type walk struct {
	e        *wire.Encoder
	b        []byte
	messages int
}

// value visits the messages in v, whose plan is r or not known yet.
func (w *walk) value(v reflect.Value, r *walkPlan, depthLeft int) {
	switch v.Kind() {
	case reflect.Pointer:
		w.value(v.Elem(), r, depthLeft)
	case reflect.Struct:
		w.message(v, r, depthLeft)
	case reflect.Slice:
		for i := range v.Len() {
			w.value(v.Index(i), r, depthLeft)
		}
	case reflect.Map:
		for entries := v.MapRange(); entries.Next(); {
			w.value(entries.Value(), r, depthLeft-1)
		}
	case reflect.Interface:
		// A oneof holds a pointer to a struct with one field.
		if !v.IsNil() && !v.Elem().IsNil() {
			if member := v.Elem().Elem().Field(0); member.Kind() == reflect.Pointer {
				w.value(member, nil, depthLeft)
			}
		}
	}
}

func (w *walk) message(v reflect.Value, r *walkPlan, depthLeft int) {
	if depthLeft < 0 {
		w.e.Fail(fmt.Errorf("%s: %w: the value may have a pointer cycle", v.Type(), errTooDeep))
	}
	// Every nested message takes a tag and a length.
	w.e.Need(w.b, 2*w.messages)
	w.messages++
	if r == nil {
		r = walkPlanOf(v.Type())
	}
	for _, s := range r.steps {
		w.value(v.Field(s.field), s.next, depthLeft-1)
	}
	if r.extendable {
		for _, extension := range messageExtensions(v) {
			w.value(extension, nil, depthLeft-1)
		}
	}
}

func messageExtensions(v reflect.Value) (values []reflect.Value) {
	// NewAt reaches a message that an unexported field points to.
	m := reflect.NewAt(v.Type(), v.Addr().UnsafePointer()).Interface().(proto.Message)
	proto.RangeExtensions(m, func(t protoreflect.ExtensionType, value any) bool {
		if t.TypeDescriptor().Message() != nil {
			values = append(values, reflect.ValueOf(value))
		}
		return true
	})
	return values
}
