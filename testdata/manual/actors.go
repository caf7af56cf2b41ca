package page

var sys *actor.System
var ref actor.Ref[Msg]
var id actor.ID
