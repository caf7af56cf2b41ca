package page

var sys *actor.System
