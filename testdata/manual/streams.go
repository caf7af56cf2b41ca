package page

var chunks chan Chunk
