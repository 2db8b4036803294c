import pytest

from epical.events.times import is_time

TIMES = """\
2025-03-01
2025-03-01T09:00:07.123+01:00
2025-03-01 09:00:07.123 +0000 UTC
2025-03-01T09:00:07+01:00[Europe/Paris]
2025-03-01 09:00:07 Europe/Paris
2025/03/01 9:00:07 PM GMT+1
2025/3/1 9:00
2025-03
2025-W09-6
20250301
20250301T090007Z
2025-03-01_09-00-07
3/1/25
3/1/2025 9:00:07 p.m. EST
31-12-2025
01.03.25 09:00
1. 3. 2025
1 Mar 2025
1-Mar-25
01MAR2025:09:00:07
01-MAR-25 09.00.07.000000 PM
01/Mar/2025:09:00:07 +0000
Mar 1, 2025, 9:00\u202fAM
March 1st, 2025 at 9pm
March 2025
Mar-25
Sept. 30
the 1st of March 2025
Saturday, March 1, 2025
Wednesday 5 March
Sat, 01 Mar 2025 09:00:07 GMT
Sat Mar  1 09:00:07 UTC 2025
Sat Mar 01 09:00:07 +0000 2025
Sat Mar 01 2025 09:00:07 GMT+0100 (Central European Standard Time)
Samstag, 1. März 2025 um 09:00 Uhr
samedi 1er mars 2025 à 9h30
1 de marzo de 2025
1 марта 2025 \u0433.
2025年3月1日 9:00
2025年3月1日9時00分
2025/3/1 下午9:00:07
2025. 3. 1 오후 9:00:07
9:00
09:00:07 PM
3 days ago
1740819607000"""
OTHERS = ["", "12", "2025", "1.2.10", "3.14", "10.1000/x1", "may", "Monday", "192.168.1.10", "555-12-3456"]
OTHERS += ["meet me at 9:00", "refund 2025-03-01", "9:00 suits me", "May I have 2", "12 red shoes", "16:9"]


@pytest.mark.parametrize("text", TIMES.splitlines())
def test_a_time(text):
    assert is_time(text)


@pytest.mark.parametrize("text", OTHERS)
def test_anything_else(text):
    assert not is_time(text)
