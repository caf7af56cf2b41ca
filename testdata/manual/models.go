package page

var ErrDuplicate = errors.New("duplicate job")
var m *model.Model[queue]
var graph *model.Graph[queue]
var submit *model.Call[queue, string, int]
var cancel *model.Call[queue, string, bool]
var done *model.Event[string]
var newQueue func() Queue
