// An AD8232 on an ATmega328P or ATmega2560 board (Uno, Nano, Mega), for ECGWin.
//
// Wiring: OUTPUT to A0, LO+ to pin 10, LO- to pin 11, and 3.3V and GND to their namesakes.
// A person may be connected only to an isolated, battery-powered front end.
//
// Prints 360 lines a second at 115200 baud: "n:17,ecg:512", or "n:17,ecg:!" while a lead is off.
// A timer takes the samples and numbers them, so the rate is exact and a lost line leaves a trace.

const uint8_t ECG_PIN = A0;
const uint8_t LEAD_OFF_PINS[] = {10, 11};
const uint32_t BAUD = 115200;
const uint16_t RATE_HZ = 360;
const int16_t LEAD_OFF = -1;

struct Sample {
  uint16_t number;
  int16_t reading;
};

// The timer writes at head and the loop reads at tail. Both are single bytes, so neither needs a lock.
const uint8_t QUEUE_SIZE = 64;
volatile Sample queue[QUEUE_SIZE];
volatile uint8_t head = 0;
volatile uint8_t tail = 0;

ISR(TIMER1_COMPA_vect) {
  static uint16_t number = 0;
  const int16_t reading = analogRead(ECG_PIN);
  const bool leadOff = digitalRead(LEAD_OFF_PINS[0]) || digitalRead(LEAD_OFF_PINS[1]);
  const uint8_t next = (head + 1) % QUEUE_SIZE;
  if (next != tail) {
    queue[head].number = number;
    queue[head].reading = leadOff ? LEAD_OFF : reading;
    head = next;
  }
  number++;
}

void setup() {
  Serial.begin(BAUD);
  for (uint8_t pin : LEAD_OFF_PINS) {
    pinMode(pin, INPUT);
  }
  static_assert(F_CPU / RATE_HZ <= 65536, "the period must fit Timer1 without a prescaler");
  noInterrupts();
  TCCR1A = 0;
  TCCR1B = bit(WGM12) | bit(CS10);  // Count every cycle, and start again at OCR1A.
  TCNT1 = 0;
  OCR1A = F_CPU / RATE_HZ - 1;
  TIMSK1 = bit(OCIE1A);
  interrupts();
}

void loop() {
  if (tail == head) {
    return;
  }
  Serial.print(F("n:"));
  Serial.print(queue[tail].number);
  Serial.print(F(",ecg:"));
  if (queue[tail].reading == LEAD_OFF) {
    Serial.println('!');
  } else {
    Serial.println(queue[tail].reading);
  }
  tail = (tail + 1) % QUEUE_SIZE;
}
