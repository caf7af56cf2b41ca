package page

var ErrMissing = errors.New("missing")
var fake Store

type hub struct{ members *rpc.Group }
