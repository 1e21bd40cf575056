#!/bin/sh
# Compiles the sketch for an Uno or Nano into DIRECTORY/ecgwin_ad8232.hex.
# Needs Debian's gcc-avr, avr-libc and arduino-core-avr.
set -eu
out=${1:?usage: build.sh DIRECTORY}
sketch=$(dirname "$0")/ecgwin_ad8232/ecgwin_ad8232.ino
avr=/usr/share/arduino/hardware/arduino/avr
core=$avr/cores/arduino
mkdir -p "$out"
set -- -mmcu=atmega328p -DF_CPU=16000000L -Os -ffunction-sections -fdata-sections \
  -I"$core" -I"$avr/variants/standard"
cxx="avr-g++ -std=gnu++11 -fno-exceptions -fno-threadsafe-statics"
$cxx "$@" -Wall -Wextra -Werror -include Arduino.h -x c++ -c "$sketch" -o "$out/sketch.o"
$cxx "$@" -Wl,--gc-sections -o "$out/sketch.elf" "$out/sketch.o" \
  "$core/main.cpp" "$core/Print.cpp" "$core/HardwareSerial.cpp" "$core/HardwareSerial0.cpp" "$core/abi.cpp" \
  -w -x c "$core/hooks.c" "$core/wiring.c" "$core/wiring_analog.c" "$core/wiring_digital.c"
avr-objcopy -O ihex -R .eeprom "$out/sketch.elf" "$out/ecgwin_ad8232.hex"
