"""The words that exports use for their own structure, in the languages that analytics tools write."""

import re
import unicodedata
from typing import Literal

Period = Literal["week", "month", "day"]


def plain(name: str) -> str:
    """A name without its letter case, spaces and punctuation."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name).casefold())


def _any_word(words: str, anywhere: str = "(?!)") -> re.Pattern[str]:
    """Matches whole `words`. Scripts that do not space their words are matched `anywhere`."""
    return re.compile(rf"(?<![^\W_])(?:{'|'.join(words.split())})(?![^\W_])|{'|'.join(anywhere.split())}", re.I)


PERIODS: dict[Period, re.Pattern[str]] = {
    "week": _any_word(
        "week woche kw kalenderwoche semaine semana settimana tydzień týden vecka uge uke viikko hafta недел[яи] "
        "тиждень minggu tuần",
        "週 周 주",
    ),
    "month": _any_word(
        "month monat mois m[eê]s mese maand miesiąc měsíc månad måned kuukausi ay месяц місяць bulan tháng", "月 월"
    ),
    "day": _any_word("day tag jour d[ií]a giorno dag dzień den päivä gün день hari ngày", "日 天 일"),
}
DATE = _any_word(
    "date datum fecha data dato päivämäärä tarih дата tanggal timestamp datetime time year jahr année año an+o год",
    "日付 日期 날짜",
)
TIME_OF_DAY = _any_word(
    "time hours? minutes? (?:uhr)?zeit stunde heure hora ora tijd uur godzina время час", "時 时 시간"
)
END = _any_word("ends? ende enddatum fin fim fine to bis until hasta конец окончания", "終了 结束 종료")
TOTAL = _any_word(
    r"(?:sub|grand\s)?tota(?:l[est]?|li|ux|al|les|is) sum summe summa suma soma somme gesamt\w* insgesamt razem celkem "
    r"yhteensä toplam összesen итого? всего усього всього jumlah tổng overall average mean durchschnitt moyenne "
    r"promedio m[eé]dia среднее",
    "合計 総計 合计 总计 總計 平均 합계 총계",
)
MONEY = _any_word(
    "amount revenue sales price cost spend spent fees? net gross total value refund(?:s|ed)? betrag umsatz preis "
    "montant prix importe monto ingresos valor importo bedrag omzet kwota сумма выручка",
    "金額 売上 金额 금액",
)
METRIC = re.compile(
    r"(?:metric|measure|kpi|indicator|statistic|variable)s?(?:name|id)?|kennzahl|m[eé]tri(?:que|ca|k)|indica(?:teur|dor)"
    r"|показатель|指標|指标"
)
"""Matches a `plain` heading."""
CURRENCY = _any_word("currency währung devise moneda divisa moeda valuta waluta валюта", "通貨 货币 통화")
CURRENCY_CODE = _any_word(
    "aed ars aud bdt bgn brl cad chf clp cny cop czk dkk egp eur gbp hkd huf idr ils inr jpy kes krw mxn myr ngn nok "
    "nzd pen php pkr pln ron rub sar sek sgd thb try twd uah usd vnd zar"
)


def period_of(heading: str) -> Period | None:
    return next((period for period, words in PERIODS.items() if words.search(heading)), None)


def is_date_word(heading: str) -> bool:
    """Whether a heading is a word such as "Date" or "Woche", and no more."""
    return any(words.fullmatch(heading) for words in (DATE, *PERIODS.values()))
