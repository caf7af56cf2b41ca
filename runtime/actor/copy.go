package actor

import (
	"encoding"
	"reflect"
	"slices"
	"unsafe"
)

// What is beyond these is left to the codec, which has the limits on size and
// depth, and refuses cycles.
const (
	maxPlannedBytes = 1 << 20
	maxPlannedTypes = 1000 // a recursive type has no end of them
	// A string counts for this fraction of its length: unlike numbers, it does not grow when encoded.
	textShare = 16
)

// A copyPlan lists the slices, pointers and strings in a value. Copying what the
// first two refer to gives what the codec would, in a fraction of the time.
type copyPlan []reference

type reference struct {
	offset  uintptr
	text    bool // a string, which is only measured
	slice   bool
	target  reflect.Type
	targets reflect.Type // a slice of those
	size    int          // of one target
	numbers bool         // a target is a number, which the collector need not see into
	inner   copyPlan
}

// planCopy fails for a type that only its codec can copy.
func planCopy(t reflect.Type) (copyPlan, bool) {
	steps := planner(maxPlannedTypes)
	plan, ok := steps.plan(t)
	return plan, ok && t.Size() <= maxPlannedBytes
}

// A planner counts how many more types it will look at.
type planner int

func (steps *planner) plan(t reflect.Type) (plan copyPlan, ok bool) {
	p := reflect.PointerTo(t)
	if *steps--; *steps < 0 || p.Implements(reflect.TypeFor[encoding.BinaryMarshaler]()) || p.Implements(reflect.TypeFor[encoding.TextMarshaler]()) {
		return nil, false
	}
	switch t.Kind() {
	case reflect.Array:
		inner, ok := steps.plan(t.Elem())
		if *steps -= planner(t.Len() * len(inner)); !ok || *steps < 0 {
			return nil, false
		}
		for i := 0; inner != nil && i < t.Len(); i++ {
			plan = plan.with(inner, uintptr(i)*t.Elem().Size())
		}
		return plan, true
	case reflect.String:
		return copyPlan{{text: true}}, true
	case reflect.Struct:
		for f := range t.Fields() {
			inner, ok := steps.plan(f.Type)
			if tag := f.Tag.Get("rpc"); !ok || tag == "-" || inner.writes() && tag == "" && !f.IsExported() {
				return nil, false
			}
			plan = plan.with(inner, f.Offset)
		}
		return plan, true
	case reflect.Pointer, reflect.Slice:
		target := t.Elem()
		inner, ok := steps.plan(target)
		return copyPlan{{
			slice: t.Kind() == reflect.Slice, target: target, targets: reflect.SliceOf(target),
			size: int(target.Size()), numbers: target.Kind() <= reflect.Complex128, inner: inner,
		}}, ok && target.Size() > 0
	case reflect.Map, reflect.Interface, reflect.Chan, reflect.Func, reflect.UnsafePointer:
		return nil, false
	default:
		return nil, true
	}
}

// with adds the plan of the part at offset.
func (plan copyPlan) with(part copyPlan, offset uintptr) copyPlan {
	for _, r := range part {
		r.offset += offset
		plan = append(plan, r)
	}
	return plan
}

// writes reports whether apply may change its value.
func (plan copyPlan) writes() bool {
	return slices.ContainsFunc(plan, func(r reference) bool { return !r.text })
}

// apply points the value's references at copies, and returns how many of the
// given bytes are left. It stops part of the way if that is less than none.
func (plan copyPlan) apply(value unsafe.Pointer, bytes int) int {
	for i := range plan {
		r := &plan[i]
		field := unsafe.Add(value, r.offset)
		if r.text {
			bytes -= len(*(*string)(field)) / textShare
			continue
		}
		// A slice of any type starts with a pointer, and has the length of one of bytes.
		targets, n := (*unsafe.Pointer)(field), 1
		if r.slice {
			n = len(*(*[]byte)(field))
			if n == 0 && *targets != nil {
				*(*[]byte)(field) = []byte{} // without the capacity, which would be shared
				continue
			}
		}
		if *targets == nil {
			continue
		}
		if bytes -= n * r.size; bytes < 0 {
			break
		}
		copied := r.copy(*targets, n)
		if r.slice {
			*(*[]byte)(field) = unsafe.Slice((*byte)(copied), n)
		} else {
			*targets = copied
		}
		for j := 0; r.inner != nil && j < n && bytes >= 0; j++ {
			bytes = r.inner.apply(unsafe.Add(copied, j*r.size), bytes)
		}
	}
	return bytes
}

func (r *reference) copy(targets unsafe.Pointer, n int) unsafe.Pointer {
	switch {
	case r.numbers:
		from := unsafe.Slice((*byte)(targets), n*r.size)
		to := make([]byte, len(from))
		copy(to, from)
		return unsafe.Pointer(&to[0])
	case n == 1:
		to := reflect.New(r.target)
		to.Elem().Set(reflect.NewAt(r.target, targets).Elem())
		return to.UnsafePointer()
	default:
		to := reflect.MakeSlice(r.targets, n, n)
		reflect.Copy(to, reflect.SliceAt(r.target, targets, n))
		return to.UnsafePointer()
	}
}
