package value

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Format shows a frozen T on one line, without addresses, and without the
// fields that are zero or empty.
func Format[T any](frozen string) string {
	v := Thaw[T](frozen)
	return format(reflect.ValueOf(&v).Elem())
}

func format(v reflect.Value) string {
	switch kind := v.Kind(); {
	case (kind == reflect.Pointer || kind == reflect.Interface) && v.IsNil():
		return "nil"
	case kind == reflect.Pointer:
		return format(v.Elem())
	case kind == reflect.Interface:
		return formatDynamic(addressable(v.Elem()))
	case isTime(v):
		return timeIn(v).Format(time.RFC3339Nano)
	case v.Addr().Type().Implements(messageType):
		// Its String method varies on purpose, and its unexported fields are caches.
		return formatFields(v, reflect.StructField.IsExported)
	}
	if s, ok := v.Addr().Interface().(fmt.Stringer); ok {
		return s.String()
	}
	var parts []string
	switch v.Kind() {
	case reflect.String:
		return strconv.Quote(v.String())
	case reflect.Struct:
		return formatFields(v, func(reflect.StructField) bool { return true })
	case reflect.Map:
		for key, element := range v.Seq2() {
			parts = append(parts, format(addressable(key))+": "+format(addressable(element)))
		}
		slices.Sort(parts)
		return "{" + strings.Join(parts, ", ") + "}"
	case reflect.Slice, reflect.Array:
		if v.Type().Elem() == reflect.TypeFor[byte]() {
			return strconv.Quote(string(v.Bytes()))
		}
		for i := range v.Len() {
			parts = append(parts, format(v.Index(i)))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	}
	return fmt.Sprint(v.Interface())
}

// formatDynamic names the type of what an interface holds, which may be all
// that tells two values apart.
func formatDynamic(v reflect.Value) string {
	t := v.Type()
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if t.Kind() == reflect.Struct {
		return t.Name() + format(v)
	}
	return t.Name() + "(" + format(v) + ")"
}

func formatFields(v reflect.Value, shown func(reflect.StructField) bool) string {
	var parts []string
	for i := range v.NumField() {
		f, declared := field(v, i), v.Type().Field(i)
		if !shown(declared) || f.IsZero() || f.Kind() == reflect.Map && f.Len() == 0 {
			continue
		}
		parts = append(parts, declared.Name+": "+format(f))
	}
	return "{" + strings.Join(parts, ", ") + "}"
}
