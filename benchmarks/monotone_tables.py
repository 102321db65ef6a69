"""Tables with the constraints that someone who knows their subject would ask for.

A table and its constraints were named before it was measured. The learners were chosen
on `TUNED_ON`; `UNSEEN` played no part in that.
"""

from typing import NamedTuple

import pandas as pd

from benchmarks.business import public
from umccm import datasets


class Constrained(NamedTuple):
    """A table, and the numbers with which its rare class rises and falls."""

    X: pd.DataFrame
    y: pd.Series  # true for the rare class
    rising: list[str]
    falling: list[str]

    @property
    def monotone(self):
        return dict.fromkeys(self.rising, 1) | dict.fromkeys(self.falling, -1)


def _table(package, name, label, rare, without=()):
    table = public(package, name).drop(columns=list(without))
    y = table.pop(label) == rare
    return table, y


def credit_data():
    X, y = _table("modeldata", "credit_data", "Status", "bad")
    rising = ["Amount", "Expenses", "Debt"]
    return Constrained(X, y, rising, ["Seniority", "Income", "Assets"])


def german():
    X, y = datasets.load_german()
    return Constrained(X, y == "bad", ["duration", "installment_rate"], [])


def card_default():
    X, y = _table("ISLR", "Default", "default", "Yes")
    return Constrained(X, y, ["balance"], [])


def card_refusals():
    spending = ["share", "expenditure"]  # Only those who got a card have any.
    X, y = _table("AER", "CreditCard", "card", "no", spending)
    return Constrained(X, y, ["reports"], ["income"])


def mortgage_denials():
    X, y = _table("AER", "HMDA", "deny", "yes")
    return Constrained(X, y, ["pirat", "lvrat", "chist", "mhist"], [])


def lending():
    X, y = _table("modeldata", "lending_club", "Class", "bad")
    rising = ["int_rate", "inq_last_6mths", "inq_last_12m", "delinq_2yrs", "all_util"]
    return Constrained(X, y, rising, ["annual_inc"])


def churn():
    X, y = _table("modeldata", "mlc_churn", "churn", "yes")
    rising = ["number_customer_service_calls", "total_intl_charge"]
    return Constrained(X, y, rising, [])


def attrition():
    X, y = _table("modeldata", "attrition", "Attrition", "Yes")
    rising = ["DistanceFromHome", "YearsSinceLastPromotion", "NumCompaniesWorked"]
    return Constrained(X, y, rising, ["MonthlyIncome"])


def diabetes():
    X, y = _table("MASS", "Pima.te", "type", "Yes")
    return Constrained(X, y, ["glu", "bmi", "ped"], [])


def biopsies():
    X, y = _table("MASS", "biopsy", "class", "malignant", ["ID"])
    return Constrained(X, y, list(X), [])


def deaths():
    X, y = _table("survival", "flchain", "death", 1, ["futime", "chapter"])
    return Constrained(X, y, ["age", "kappa", "lambda", "flc.grp"], [])


def crashes():
    outcomes = ["injSeverity", "caseid", "weight"]
    X, y = _table("DAAG", "nassCDS", "dead", "dead", outcomes)
    return Constrained(X, y, ["ageOFocc"], [])


def late_loans():
    table = public("openintro", "loans_full_schema")
    y = ~table["loan_status"].isin(["Current", "Fully Paid"])
    X = table.loc[:, "emp_length":"sub_grade"]  # The rest came after the decision.
    rising = ["interest_rate", "inquiries_last_12m", "delinq_2y", "loan_amount"]
    return Constrained(X, y, rising, ["annual_income", "total_debit_limit"])


def caravan_policies():
    X, y = _table("ISLR", "Caravan", "Purchase", "Yes")
    # Car policies, purchasing power and income.
    return Constrained(X, y, ["PPERSAUT", "MKOOPKLA", "MINKGEM"], [])


def pension_accounts():
    X, y = _table("wooldridge", "k401ksubs", "pira", 1, ["incsq", "agesq"])
    return Constrained(X, y, ["inc", "age"], [])


def detentions():
    X, y = _table("carData", "Arrests", "released", "No")
    return Constrained(X, y, ["checks"], [])


TUNED_ON = [
    *(credit_data, german, card_default, card_refusals, mortgage_denials, lending),
    *(churn, attrition, diabetes, biopsies, deaths, crashes),
]
UNSEEN = [late_loans, caravan_policies, pension_accounts, detentions]
