/* The LM3S6965, which QEMU emulates. It has 64K of RAM; linking for less shows what is needed. */
MEMORY
{
  FLASH : ORIGIN = 0x00000000, LENGTH = 256K
  RAM : ORIGIN = 0x20000000, LENGTH = 6K
}
