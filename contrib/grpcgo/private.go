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
func private(p any, name string, kind reflect.Kind) reflect.Value {
	field := reflect.ValueOf(p).Elem().FieldByName(name)
	if field.Kind() != kind {
		panic(unsupported(fmt.Sprintf("%T has no %v named %s", p, kind, name)))
	}
	return exposed(field)
}

// privateMap is private for a map of a type that grpc-go exports.
func privateMap[V any](p any, name string) map[string]V {
	m, ok := private(p, name, reflect.Map).Interface().(map[string]V)
	if !ok {
		panic(unsupported(fmt.Sprintf("the %s of %T are not a %T", name, p, m)))
	}
	return m
}

// serviceOf returns what a service was registered with.
func serviceOf(server *grpc.Server, name string, info grpc.ServiceInfo) (_ *grpc.ServiceDesc, impl any) {
	service := private(server, "services", reflect.Map).MapIndex(reflect.ValueOf(name)).Interface()
	streams := privateMap[*grpc.StreamDesc](service, "streams")
	sd := &grpc.ServiceDesc{ServiceName: name, Metadata: info.Metadata}
	slices.SortFunc(info.Methods, func(a, b grpc.MethodInfo) int { return strings.Compare(a.Name, b.Name) })
	for _, m := range info.Methods {
		// A newer grpc-go keeps unary methods as streams, inside their interceptors.
		if stream := streams[m.Name]; stream != nil {
			sd.Streams = append(sd.Streams, *stream)
		} else {
			sd.Methods = append(sd.Methods, *privateMap[*grpc.MethodDesc](service, "methods")[m.Name])
		}
	}
	return sd, private(service, "serviceImpl", reflect.Interface).Interface()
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
		r := refusal{options: "the option that sets " + name + " in grpc-go " + grpc.Version, advice: "remove it, or see whether a newer rpcgen knows it"}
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
