"""Serial protocol decoders: bytes in, samples out. They access no port and no clock."""
