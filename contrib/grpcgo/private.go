package grpcgo

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"google.golang.org/grpc"
)

// grpc-go's options are opaque. To learn what they say, this package has grpc-go apply
// them, and reads the result by reflection. It never writes there. A field that it does
// not know is refused, so a newer grpc-go cannot have an option ignored.

// exposed returns the addressable v as if all the fields that led to it were exported.
func exposed(v reflect.Value) reflect.Value {
	return reflect.NewAt(v.Type(), v.Addr().UnsafePointer()).Elem()
}

// private returns a field of the struct that p points to.
func private(p any, name string) reflect.Value {
	field := reflect.ValueOf(p).Elem().FieldByName(name)
	if !field.IsValid() {
		panic(fmt.Sprintf("grpcgo: grpc-go %s is not supported: %T has no field %s", grpc.Version, p, name))
	}
	return exposed(field)
}

// changes has the settings that options have moved from their defaults, by the names of grpc-go's fields.
type changes map[string]any

func (c changes) compare(defaults, chosen reflect.Value) {
	for i := range chosen.NumField() {
		name, was, is := chosen.Type().Field(i).Name, exposed(defaults.Field(i)), exposed(chosen.Field(i))
		switch {
		case name == "copts":
			c.compare(was, is)
		case is.Kind() == reflect.Func && was.Pointer() == is.Pointer():
		case !reflect.DeepEqual(was.Interface(), is.Interface()):
			c[name] = is.Interface()
		}
	}
}

// take moves a setting to *to, if it has changed and has that type.
func take[T any](c changes, name string, to *T) {
	if v, ok := c[name].(T); ok {
		*to = v
		delete(c, name)
	}
}

// drop forgets settings that need nothing done.
func (c changes) drop(names ...string) {
	for _, name := range names {
		delete(c, name)
	}
}

// A refusal names the options that set some fields, and says what to do without them.
type refusal struct{ fields, options, advice string }

// refuse returns an error for the settings that nobody has taken.
func (c changes) refuse(known []refusal) error {
	var lines []string
	for _, name := range slices.Sorted(maps.Keys(c)) {
		r := refusal{options: "the option that sets grpc-go's " + name, advice: "remove it"}
		if i := slices.IndexFunc(known, func(r refusal) bool { return slices.Contains(strings.Fields(r.fields), name) }); i >= 0 {
			r = known[i]
		}
		if line := r.options + " cannot be honoured: " + r.advice; !slices.Contains(lines, line) {
			lines = append(lines, line)
		}
	}
	if lines == nil {
		return nil
	}
	return errors.New(strings.Join(lines, "\n"))
}
