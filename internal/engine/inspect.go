package engine

// ReadDeclaration reads the payload of a Declare frame, for a trace.
func ReadDeclaration(payload []byte) (service, method string, schema []byte) {
	b, _ := readDeclaration(payload)
	return b.service, b.method, b.schema
}

// StatusText reads the status of a Reply frame, for a trace.
func StatusText(status []byte) string { return decodeStatus(status).text }

// AwaitingAcknowledgements is the reason that Flush gives for its wait. A
// simulator that sees it knows that the timing of acknowledgements matters.
const AwaitingAcknowledgements = "one-way calls to be acknowledged"
